"""The docs' plot of speed against batch size, from the recorded JSON."""

from matplotlib.figure import Figure

import tables

_OURS, _PEERS = "#1f77b4", "#d95f02"
_WHERE = {"flight": ", one core", "gpu-flight": ""}


def draw() -> None:
    runs = [tables.read(suite) for suite in _WHERE if tables.is_recorded(suite)]
    figure = Figure(figsize=(2 + 4.5 * len(runs), 4), layout="constrained")
    for axes, run in zip(figure.subplots(1, len(runs), squeeze=False)[0], runs, strict=True):
        rows = [
            row
            for row in run["rows"]
            if row["case"][:2] == ("scan", "formation")
            and row["case"].cores == 1
            and "beside" in row
        ]
        rows.sort(key=lambda row: row["envs"])
        envs = [row["envs"] for row in rows]
        axes.loglog(envs, [row["rate"] for row in rows], "o-", color=_OURS, label="target_gym")
        theirs = [row["beside"]["rate"] for row in rows]
        axes.loglog(envs, theirs, "s--", color=_PEERS, label="TargetGym 0.6.1")
        for row in rows:
            place, ratio = (row["envs"], row["rate"]), f"{row['ratio'][1]:.1f}x"
            axes.annotate(ratio, place, (0, 7), textcoords="offset points", ha="center")
        title = run["hardware"] + _WHERE[run["suite"]]
        axes.set(title=title, xlabel="envs", ylabel="formation steps a second")
        axes.margins(0.08, 0.12)
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right")
    figure.savefig(tables.DOCS / "pictures" / "performance.png", dpi=110)
