"""How a Python program states its planted answers. ../README.md gives the line format."""


def expect_exact(metric: str, value: int, selector: str = "*") -> None:
    print("expect", metric, "exact", value, 0, selector, sep="\t")


def expect_at_least(metric: str, value: int, selector: str = "*") -> None:
    """For amounts that a framework adds to as it pleases."""
    print("expect", metric, "least", value, 0, selector, sep="\t")
