"""Tables in Markdown, which remember whether their targets were met."""


class Table:
    def __init__(self, *columns: str, words: int = 1) -> None:
        """The first `words` columns hold text, and the others figures."""
        self.all_met = True
        print()
        self.row(*columns)
        self.row(*["---"] * words, *["--:"] * (len(columns) - words))

    def row(self, *cells: str) -> None:
        print("| " + " | ".join(cells) + " |", flush=True)

    def judge(self, ratio: float, target: float, at_most: bool = False) -> tuple[str, str]:
        """The cells of a ratio and its target."""
        met = ratio <= target if at_most else ratio >= target
        self.all_met &= met
        # A near miss should not read as its target.
        digits = 3 if abs(ratio - target) < 0.005 else 2
        return f"{ratio:.{digits}f}", f"{'at most ' * at_most}{target:g}{'' if met else ', MISSED'}"


class Comparisons(Table):
    def __init__(self) -> None:
        super().__init__("Work", "Peer", "gpulane", "Its figure", "Ratio", "Target", words=2)

    def add(
        self, work: str, ours: float, peer: str, theirs: float, target: float, unit: str
    ) -> None:
        """Times may be at most `target` times the peer's, and speeds at least."""
        verdict = self.judge(ours / theirs, target, at_most=unit == "ms")
        self.row(work, peer, f"{ours:.3g} {unit}", f"{theirs:.3g}", *verdict)


def format_size(size: float) -> str:
    return f"{size / 2**20:g} MiB" if size >= 2**20 else f"{size / 2**10:g} KiB"
