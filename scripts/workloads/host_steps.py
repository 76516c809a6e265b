"""Python that never uses a GPU: it parses its own source and prints it again, by recursion."""

import ast
from pathlib import Path

from serve import Step, serve


def reprint() -> Step:
    source = Path(__file__).read_text()

    def step(operations: int) -> None:
        for _ in range(operations):
            ast.unparse(ast.parse(source))

    return step


if __name__ == "__main__":
    serve({"reprint": reprint})
