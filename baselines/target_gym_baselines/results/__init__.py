"""The results page: measuring every baseline, and writing it up."""
