"""Boards. Each is a Python file that defines `BOARD`, in this package or anywhere else."""

import runpy
from importlib import import_module
from pathlib import Path

from madgp_boards.board import Board, BoardError
from madgp_boards.network import Phy
from madgp_boards.resources import Resources

__all__ = ["NAMES", "Board", "BoardError", "Phy", "Resources", "find_board"]

NAMES = ("ulx3s-85f", "ulx3s-25f", "ecpix5-85", "arty-a7-100", "generic")


def find_board(choice: str) -> Board:
    """A built-in board by its name, or a user's by the path of its file."""
    if choice in NAMES:
        board = import_module(f"{__name__}.{choice.replace('-', '_')}").BOARD
    elif choice.endswith(".py") and Path(choice).is_file():
        try:
            board = runpy.run_path(choice).get("BOARD")
        except Exception as error:
            raise BoardError(f"{choice} failed with {error!r}: correct that file") from error
    else:
        raise BoardError(
            f"unknown board {choice!r}: choose from {', '.join(NAMES)}, "
            "or give the path of a Python file that defines BOARD"
        )
    if not isinstance(board, Board):
        raise BoardError(f"{choice} must set BOARD to a madgp_boards.Board")
    return board
