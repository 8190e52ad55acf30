"""Frames, replay pages and exports, made from recorded episodes and off the stepping path."""
