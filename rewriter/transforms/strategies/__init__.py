"""One module for each family of strategies."""

from looppunch.rewriter.transforms.strategies.branch import Else, Then
from looppunch.rewriter.transforms.strategies.cap import Cap, Once
from looppunch.rewriter.transforms.strategies.centred import Centred, Trim, TrimAndHalve
from looppunch.rewriter.transforms.strategies.drops import DropFirst, DropLast
from looppunch.rewriter.transforms.strategies.random import Random
from looppunch.rewriter.transforms.strategies.stride import Stride

BUILT_IN = (
    Stride(),
    Once(),
    DropFirst(),
    DropLast(),
    Random(),
    Cap(),
    Trim(),
    TrimAndHalve(),
    Centred(),
    Else(),
    Then(),
)
