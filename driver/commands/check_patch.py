"""How `check --patch` has the user's patch built, as a variant that the measurer and the gates take like any other."""

from collections.abc import Mapping
from dataclasses import replace

from looppunch.driver.base.errors import UsageError
from looppunch.driver.build.build_dir import BuildSpec
from looppunch.driver.build.wrapper.arguments import UNITS
from looppunch.driver.measure.canary import CanaryJob, not_our_copy
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.tune.original import Original
from looppunch.rewriter.transforms.spec import Perforation

PATCH: Variant = frozenset([Perforation("the patch", "once", None)])  # no loop has this name


def use_patch(original: Original, files: Mapping[str, bytes | None]) -> None:
    """Have PATCH built from the tree with these files, and show that the run loads that build.

    A build's `edits` must be found in what runs, since the gates plant their errors there. Where the patch has no such
    file, a source gets a comment and serves for that.
    """
    session, snapshot = original.session, original.project.snapshot
    inputs = tuple(f"{given.path}/" for given in original.project.inputs if given.path)
    if given := next((name for name in files if f"{name}/".startswith(inputs)), None):
        raise UsageError(f"the patch changes the input {given}, so the two programs would not be given the same data")
    held = {
        name: (session.root / name).read_bytes() for name in snapshot.patched
    }  # the original is without these edits
    put = session.workspace.blobs.put
    blobs = {name: "" if text is None else put(text) for name, text in {**held, **files}.items()}
    compiled = (session.survey().read - session.survey().generated) & snapshot.entries.keys()

    def spec_with(edits: Mapping[str, str]) -> BuildSpec:
        others = ((name, blob) for name, blob in blobs.items() if name not in edits)
        return BuildSpec(tuple(sorted(edits.items())), others=tuple(sorted(others)))

    edits = {name: blob for name, blob in blobs.items() if blob and name in compiled}
    if not (loaded := _loaded(original, spec_with(edits)) if edits else []):
        read, units = (
            session.workspace.blobs.read,
            sorted(n for n in compiled - blobs.keys() if n.endswith(tuple(UNITS))),
        )
        edits = {
            name: put(read(snapshot.entries[name].content) + b"\n\n/* %d */\n" % n) for n, name in enumerate(units)
        }
        if not (loaded := _loaded(original, spec_with(edits))[:1]):
            raise not_our_copy("the patch", ())
    original.use_spec(PATCH, spec := spec_with({name: edits[name] for name in loaded}))
    original.prove_edits_run(spec)
    if others := sorted(files.keys() - set(loaded)):
        original.warn(
            f"The patch also changes {', '.join(others)}, which the original's run does not load as code. "
            "The patched program was built, run and tested with those changes."
        )


def _loaded(original: Original, spec: BuildSpec) -> list[str]:
    """Return the edited files that some input's run loads; or all of them, if the spec does not build."""
    unseen = {name for name, _ in spec.edits}
    for given in original.project.inputs:
        result = original.cache.get(CanaryJob(replace(spec, canary=True), given))
        unseen &= set(result.unseen)
        if not unseen:
            break
        if result.stand_ins:
            raise not_our_copy("the patch", result.stand_ins)
    return [name for name, _ in spec.edits if name not in unseen]
