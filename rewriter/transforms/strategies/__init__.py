"""One module for each strategy."""

from looppunch.rewriter.transforms.strategies.branch import Else, Then
from looppunch.rewriter.transforms.strategies.cap import Cap
from looppunch.rewriter.transforms.strategies.centred import Centred
from looppunch.rewriter.transforms.strategies.drop_first import DropFirst
from looppunch.rewriter.transforms.strategies.drop_last import DropLast
from looppunch.rewriter.transforms.strategies.once import Once
from looppunch.rewriter.transforms.strategies.random import Random
from looppunch.rewriter.transforms.strategies.stride import Stride
from looppunch.rewriter.transforms.strategies.trim import Trim, TrimAndHalve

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
