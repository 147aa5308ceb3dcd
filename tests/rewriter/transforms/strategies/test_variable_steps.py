"""A loop that works in blocks of a given size, and returns if one fails. Its step may not be positive."""

import pytest
from rewriter.workbench import SANITIZE, STRICT, Workbench, records, run, thinned

from looppunch.rewriter.switchable import switchable

BLOCKS = """#include <stdio.h>
static int trials(long n, int block) {
    long l;
    int done = 0;
    for (l = 0; l <= n - 1; l += block) { /* case: blocks */
        printf(" %ld", l);
        if (block <= 0 && ++done >= 6) return 1;
    }
    return 0;
}
int main(void) {
    int block;
    for (block = -2; block <= 4; block += 2) {
        printf("blocks:");
        printf(" | %d\\n", trials(37, block));
    }
    return 0;
}
"""


@pytest.fixture(scope="module")
def blocks(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("blocks"), BLOCKS)


@pytest.fixture(scope="module")
def switch(blocks):
    tree = switchable(blocks.catalog, [blocks.cases["blocks"].id])
    return tree, blocks.build(tree.files)


@pytest.mark.parametrize("setting", ["drop-last:0.5", "drop-first:0.5", "trim2:0.5", "centred:2/3", "cap:3"])
def test_it_is_counted_and_has_no_share_to_skip_while_its_step_is_not_positive(blocks, switch, setting):
    output = blocks.output(blocks.edit(setting, ["blocks"]), *SANITIZE, *STRICT)
    exact = [values for _, values, _ in records(blocks.output({}))]
    stalled = [thinned(values, setting) if "cap" in setting else values for values in exact[:2]]
    assert [values for _, values, _ in records(output)] == stalled + [thinned(each, setting) for each in exact[2:]]
    assert run(switch[1], **switch[0].environment(blocks.perforations(setting))) == output
