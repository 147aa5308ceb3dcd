"""`+fill-nearest`: a fill that copies the nearest computed iteration."""

from looppunch.rewriter.transforms.repairs.fill import Fill


class FillNearest(Fill):
    name = "fill-nearest"
    summary = "skipped elements copy a neighbour"
    replaces = Fill.name
    interpolates = False
