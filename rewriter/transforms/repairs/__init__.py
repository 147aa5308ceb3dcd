"""One module for each repair."""

from looppunch.rewriter.transforms.repairs.fill import Fill, FillNearest
from looppunch.rewriter.transforms.repairs.reuse import Reuse
from looppunch.rewriter.transforms.repairs.scale import Scale

BUILT_IN = (Fill(), FillNearest(), Scale(), Reuse())
