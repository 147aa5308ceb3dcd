"""`init` finds the build, the program, its inputs and its output by trying them."""

import os
import shlex
import subprocess

import pytest
from support import MEAN_AND_SUM, fingerprint, looppunch, looppunch_json, write

import looppunch as api
from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.guess.starter import complete
from looppunch.driver.guess.typed import read_command
from looppunch.driver.model.config import load_config

HELLO = '#include <stdio.h>\nint main(void) { for (int i = 0; i < 3; i++) printf("%d\\n", i + 1); return 0; }\n'
CMAKE = "cmake_minimum_required(VERSION 3.13)\nproject(p C)\nadd_executable(sim sim.c)\nadd_executable(a_test sim.c)\n"
AUTOCONF = "AC_INIT([p], [1])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n"
COPY = """#include <stdio.h>
int main(int argc, char **argv) {
    if (argc != 3) return puts("Usage: copy IN OUT") < 0;
    FILE *in = fopen(argv[1], "r"), *out = fopen(argv[2], "w");
    for (int c; (c = getc(in)) != EOF;) putc(c, out);
    return fclose(out);
}
"""
ECHO = '#include <stdio.h>\nint main(void) { int n = 0; scanf("%d", &n); return printf("%d", n) < 0; }\n'
PGM = b"P5 2 2 255\n\1\2\3\4"


def init(root, files, command=""):
    before = fingerprint(write(root, files))
    starter = api.init(shlex.split(command), root=root)
    after = fingerprint(root)
    del after[starter.path]
    assert after == before
    config = load_config(root)
    assert (config.build, config.run) == (starter.config["build"], starter.config["run"])
    return starter, config


@pytest.mark.parametrize(
    ("files", "system", "flag", "run"),
    [
        ({"Makefile": "sim: sim.c\n\t$(CC) -O3 sim.c -o sim\n"}, "Make", "make", "./sim"),
        ({"Makefile": "CFLAGS = -g\nsim: sim.c\n"}, "Make", "CC='cc -O2'", "./sim"),
        ({"CMakeLists.txt": CMAKE}, "CMake", "=Release", "./build-release/sim"),
        (
            {"meson.build": "project('p', 'c')\nexecutable('sim', 'sim.c')\n"},
            "Meson",
            "=release",
            "./build-release/sim",
        ),
        ({"configure.ac": AUTOCONF, "Makefile.in": "CFLAGS = -O2\nsim: sim.c\n"}, "configure", "autoreconf", "./sim"),
        ({}, "C files", "-O2 sim.c", "./sim"),
        ({"src/part.c": "/* main() { */ int part;\n"}, "C files", "sim.c src/part.c", "./sim"),
        ({"Makefile": "all:\n\tfalse\n"}, "C files", "-O2", "./sim"),
    ],
)
def test_the_build_system_and_its_program_are_found(tmp_path, files, system, flag, run):
    starter, config = init(tmp_path, files | {"sim.c": HELLO})
    assert (starter.system, config.run, len(starter.todo)) == (system, run, 1)
    assert "run: this is a guess" in starter.todo[0]
    assert f'run = "{run}"    # a guess' in starter.path.read_text()
    assert flag in config.build
    assert any("`make` failed" in note for note in starter.notes) == ("false" in files.get("Makefile", ""))
    assert not any("optimisation" in note for note in starter.notes)


OPTIMISED = "CFLAGS = -O2\nsim: sim.c\n"
LIBRARY = "libpart.a: part.o\n\tar rc $@ $^\n"


@pytest.mark.parametrize(
    ("files", "build", "run"),
    [
        ({"engine/Makefile": OPTIMISED, "engine/sim.c": HELLO}, "make -C engine", "./engine/sim"),
        ({"a b/c/Makefile": "sim: sim.c\n", "a b/c/sim.c": HELLO}, "make -C 'a b/c' CC='cc -O2'", "'./a b/c/sim'"),
        ({"unix/Makefile": "VPATH = ..\n" + OPTIMISED, "sim.c": HELLO}, "make -C unix", "./unix/sim"),
        (
            {"base/Makefile": LIBRARY, "base/part.c": "int part;", "cli/Makefile": OPTIMISED, "cli/sim.c": HELLO},
            "make -C cli",
            "./cli/sim",
        ),
        (
            {"Makefile": "CFLAGS = -O2\n" + LIBRARY, "part.c": "int part;", "examples/sim.c": HELLO}
            | {"examples/Makefile": "LDLIBS = ../libpart.a\n" + OPTIMISED},
            "make && make -C examples",
            "./examples/sim",
        ),
        ({"tests/Makefile": OPTIMISED, "tests/sim.c": HELLO, "a.c": HELLO}, "cc -O2 a.c -o a -lm", "./a"),
        (
            {"engine/CMakeLists.txt": CMAKE, "engine/sim.c": HELLO}
            | {"build/Makefile": OPTIMISED, "build/sim.c": HELLO, "build/CMakeCache.txt": ""},
            "cmake -S engine -B build-release -DCMAKE_BUILD_TYPE=Release && cmake --build build-release",
            "./build-release/sim",
        ),
    ],
)
def test_a_build_in_any_subfolder_is_found(tmp_path, files, build, run):
    _, config = init(tmp_path, files)
    assert (config.build, config.run) == (build, run)


@pytest.mark.slow
def test_a_libtool_project_is_built_static_so_that_no_script_starts_the_program(tmp_path):
    configure = "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nLT_INIT\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n"
    automake = "lib_LTLIBRARIES = libpart.la\nbin_PROGRAMS = sim\nsim_LDADD = libpart.la\n"
    files = {"configure.ac": configure, "Makefile.am": automake, "libpart.c": "int part;", "sim.c": HELLO}
    starter, config = init(tmp_path, files)
    assert "./configure --disable-shared" in config.build
    assert (config.run, len(starter.todo)) == ("./sim", 1)


def test_a_program_that_was_built_already_is_still_found(tmp_path):
    write(tmp_path, {"sim.c": HELLO, "Makefile": "CFLAGS = -O2\nsim: sim.c\n"})
    subprocess.run(["make"], cwd=tmp_path, check=True)
    starter, _ = init(tmp_path, {})
    assert (starter.system, starter.programs) == ("Make", ["sim"])


def test_a_build_that_insists_on_no_optimisation_is_pointed_out(tmp_path):
    starter, config = init(tmp_path, {"sim.c": HELLO, "Makefile": "CFLAGS = -O0\nsim: sim.c\n"})
    assert config.build == "make"
    assert "sim.c is compiled without optimisation" in starter.notes[0]


def test_an_image_filter_gets_its_inputs_its_output_and_an_image_metric(tmp_path):
    images = {"data/a [1].pgm": PGM, "data/b.pgm": PGM, "test/c.pgm": PGM, "README.txt": "1"}
    starter, config = init(tmp_path, {"copy.c": COPY} | images)
    assert (config.run, config.output, config.accuracy.metric) == ("./copy {input} {output}", ("out.pgm",), "psnr")
    assert starter.config["inputs"] == {"all": ["data/*.pgm"]}


def test_a_program_that_reads_stdin_is_fed_the_data(tmp_path):
    _, config = init(tmp_path, {"sum.c": ECHO, "a.txt": "4"})
    assert (config.run, config.stdin, config.inputs.all) == ("./sum", "{input}", ("a.txt",))


def test_a_file_that_the_program_names_itself_is_the_output(tmp_path):
    source = '#include <stdio.h>\nint main(void) { fputs("a,b\\n1,2\\n", fopen("r.csv", "w")); puts("done 1"); }\n'
    _, config = init(tmp_path, {"sim.c": source, "r.csv": "old"})
    assert (config.run, config.output, config.accuracy.read) == ("./sim", ("r.csv",), "csv")


def converter(arguments):
    """Copies its input, but fails on one that starts with x. `arguments` sets `from` and `to`."""
    return f"""#include <stdio.h>
#include <string.h>
int main(int argc, char **argv) {{
    char *from, to[4096];
    {arguments}
    FILE *in = fopen(from, "r");
    int c = in ? getc(in) : 'x';
    return c == 'x' || putc(c, fopen(to, "w")) < 0;
}}
"""


BESIDE_INPUT = 'if (argc != 2) return 2; sprintf(to, "%s.new", from = argv[1]);'


def test_inputs_on_which_the_program_fails_are_left_out(tmp_path):
    source = converter("if (argc != 3) return 2; from = argv[1]; strcpy(to, argv[2]);")
    files = {"tests/a.dat": "x", "tests/b.dat": "1", "tests/c.dat": "2", "p.spec.in": "3"}
    starter, _ = init(tmp_path, {"conv.c": source} | files)
    assert starter.config["inputs"] == {"all": ["tests/b.dat", "tests/c.dat"]}
    assert "the run fails on them: tests/a.dat" in starter.notes[0]


DATA = {"in/a.dat": "1", "in/b.dat": "2", "in/c.dat": "x", "in/notes.txt": "3", "out.dat": "old"}
TWO_NAMES = "from = argv[argc - 2]; strcpy(to, argv[argc - 1]);"
IN_PLACE = "strcpy(to, from = argv[1]);"
BY_STEM = 'from = argv[1]; sscanf(strrchr(from, 47) + 1, "%[^.]", to); strcat(to, "-small.txt");'


@pytest.mark.parametrize(
    ("arguments", "command", "run", "output"),
    [
        (TWO_NAMES, "./conv -q 5 in/a.dat out.dat", "./conv -q 5 {input} {output}", "out.dat"),
        (TWO_NAMES, "conv 'x y' ROOT/in/a.dat ROOT/../new.dat", "./conv 'x y' {input} {output}", "new.dat"),
        (
            "from = argv[1] + 5; strcpy(to, argv[2] + 2);",
            "./conv --in=in/a.dat -oo",
            "./conv --in={input} -o{output}",
            "o",
        ),
        (TWO_NAMES, "./conv -d ';' '|' '<' in/a.dat in/new", "./conv -d ';' '|' '<' {input} {output}", "in/new"),
        (TWO_NAMES, "./conv in/a.dat ../out.dat", "./conv {input} {output}", "out-out.dat"),
        (BESIDE_INPUT, "./conv in/a.dat", "./conv {input}", "{name}.new"),
        (BY_STEM, "./conv in/a.dat", "./conv {input}", "{stem}-small.txt"),
        (IN_PLACE, "./conv in/a.dat", "./conv {input}", "{name}"),
    ],
)
def test_a_typed_command_gives_the_run_its_output_and_the_inputs_neighbours(tmp_path, arguments, command, run, output):
    root = tmp_path / "project"
    starter, config = init(root, DATA | {"conv.c": converter(arguments)}, command.replace("ROOT", str(root)))
    assert (config.run, config.output, config.inputs.all) == (run, (output,), ("in/a.dat", "in/b.dat"))
    assert not starter.todo and "run" not in starter.guesses and {"build", "inputs"} <= {*starter.guesses}
    assert [path.name for path in tmp_path.iterdir()] == ["project"]
    with open_session(root, Options()) as session:
        kept = {each.name: session.host.reference(each).output.files[0].read_text() for each in session.project.inputs}
    assert kept == {"in/a.dat": "1", "in/b.dat": "2"}


def test_inputs_outside_the_project_are_fed_and_variables_are_kept(tmp_path):
    write(tmp_path / "data", {"a.n": "4", "b.n": "5"})
    root = write(tmp_path / "project", {"sum.c": ECHO})
    assert not api.init(["N='1 2' ./sum <../data/a.n >result"], root=root).todo
    config = load_config(root)
    assert (config.run, config.stdin, config.env, config.inputs.all) == (
        "./sum",
        "{input}",
        {"N": "1 2"},
        ("../data/*.n",),
    )


@pytest.mark.parametrize(
    ("command", "words", "stdin", "stdout"),
    [
        (["./p -d ';' \"a|b\" x\\ y <in >>out 2>/dev/null"], ["./p", "-d", ";", "a|b", "x y"], "in", "out"),
        (["./p -n 2 > 'o t'", "<", "in"], ["./p", "-n", "2"], "in", "o t"),
        (["./p '<' a2>out"], ["./p", "<", "a2"], None, "out"),
        (["./my p", ">", "3", "x", "<", "in", ">", "out"], ["./my p", ">", "3", "x"], "in", "out"),
    ],
)
def test_only_what_a_shell_takes_for_a_redirection_is_one(command, words, stdin, stdout):
    typed = read_command(command)
    assert (typed.words, typed.stdin, typed.stdout) == (words, stdin, stdout)


@pytest.mark.parametrize("line", ["./p 2>&1", "./p &>x", "./p <<<1", "./p;./q", "./p $(ls)", "./p <", "./p 'a"])
def test_a_line_that_needs_a_shell_is_refused(line):
    with pytest.raises(api.UsageError, match=r"no shell|never closed"):
        read_command([line])


@pytest.mark.parametrize("output", ["small/a.dat", "../a.dat"])
def test_an_output_may_have_the_inputs_name(tmp_path, output):
    files = {"a.dat": "1", "small/notes": "", "conv.c": converter(TWO_NAMES)}
    starter, config = init(tmp_path / "project", files, f"./conv a.dat {output}")
    assert (config.run, config.inputs.all, starter.todo) == ("./conv {input} {output}", ("a.dat",), [])


def test_paths_outside_the_project_are_changed_only_as_a_copy_needs(tmp_path):
    write(tmp_path, {"data/a": "1"})
    source = converter('char a[4096]; sprintf(from = a, "%s/a", argv[2]); sprintf(to, "%s.txt", argv[3]);')
    _, config = init(tmp_path / "project", {"conv.c": source}, "./conv /pattern/ ../data ../frame")
    assert (config.run, config.output) == (f"./conv /pattern/ {tmp_path}/data frame", ("frame.txt",))


def test_neither_the_program_nor_an_old_result_is_an_input_and_usage_may_be_a_result(tmp_path):
    write(tmp_path, {"sum.c": ECHO.replace('printf("', 'printf("Disk usage: '), "a": "4", "b": "5", "result": "6"})
    subprocess.run(["cc", "sum.c", "-o", "sum"], cwd=tmp_path, check=True)
    starter = api.init(["nice ./sum <a >result"], root=tmp_path)
    assert (starter.config["run"], starter.config["inputs"], starter.todo) == ("nice ./sum", {"all": ["a", "b"]}, [])


def test_a_file_that_is_named_but_not_read_is_not_the_input(tmp_path):
    if os.statvfs(tmp_path).f_flag & os.ST_NOATIME:
        pytest.skip("reads leave no trace here")
    _, config = init(tmp_path, DATA | {"conv.c": converter(TWO_NAMES), "big": "1" * 99}, "./conv big in/a.dat o")
    assert config.run == "./conv big {input} {output}"


def test_a_typed_command_that_fails_is_left_to_do(tmp_path):
    starter, _ = init(tmp_path, DATA | {"conv.c": converter(TWO_NAMES)}, "./conv in/c.dat o")
    assert "exited with status 1" in starter.todo[0]
    with pytest.raises(api.UsageError, match="no shell"):
        api.init(["./conv a | sort"], root=tmp_path, force=True)


def test_help_without_the_word_usage_is_no_result(tmp_path):
    lines = "".join(f'puts("  -n{n}  makes {n} random points");' for n in range(6))
    starter, _ = init(tmp_path, {"points.c": f"#include <stdio.h>\nint main(void) {{ {lines} }}\n"})
    assert "writes no result" in starter.todo[0]


def test_a_test_program_does_not_replace_a_program_that_lacks_inputs(tmp_path):
    starter, config = init(tmp_path, {"Makefile": "all: copy selftest\n", "copy.c": COPY, "selftest.c": HELLO})
    assert config.run == "./copy"
    assert "Usage: copy IN OUT" in starter.todo[0]


def test_what_cannot_be_guessed_is_left_to_do_with_what_the_program_said(tmp_path):
    starter, _ = init(tmp_path, {"copy.c": COPY})
    assert "Usage: copy IN OUT" in starter.todo[0]
    assert "#       Usage: copy IN OUT" in starter.path.read_text()


def test_a_long_complaint_is_shown_from_its_start(tmp_path):
    source = '#include <stdio.h>\nint main(void) { for (int i = 0; i < 99; i++) fprintf(stderr, "[%d]\\n", i); }\n'
    starter, _ = init(tmp_path, {"sim.c": source})
    assert "[0]" in starter.todo[0]


def test_a_failing_build_is_left_to_do_with_the_compilers_words(tmp_path):
    starter, _ = init(tmp_path, {"sim.c": '#include "absent.h"\nint main(void) { return 0; }\n'})
    assert "absent.h" in starter.todo[0]


def test_init_needs_a_project_and_keeps_a_config_unless_forced(tmp_path):
    assert "top folder" in looppunch(tmp_path, "init", status=2).stderr
    write(tmp_path, {"sim.c": HELLO, "looppunch.toml": "mine"})
    assert "--force" in looppunch(tmp_path, "init", status=2).stderr
    assert (tmp_path / "looppunch.toml").read_text() == "mine"
    assert looppunch_json(tmp_path, "init", "--force")["config"]["run"] == "./sim"


@pytest.mark.slow
def test_one_c_file_needs_no_config_from_tune_to_check(tmp_path):
    root = write(tmp_path / "project", {"prog.c": MEAN_AND_SUM, "a.txt": "0.1\n"})
    flags = ["--train", "a.txt", "--clock", "instructions", "--paper", "--max-loops", "1"]
    result = looppunch_json(root, "tune", "prog.c", *flags)
    assert result["runs"] == {"a.txt": "./prog a.txt"}
    assert b"+++ b/prog.c" in api.diff("best", root=root)
    assert api.generate("best", output=tmp_path / "fast", root=root).files == ["prog.c"]
    assert not api.build(["best"], root=root).failures
    assert api.check(root=root, save="kept.json").holds
    clone = write(tmp_path / "clone", {name: (root / name).read_text() for name in ("prog.c", "a.txt", "kept.json")})
    assert api.check("kept.json", root=clone, bound=1e-12).verdict == "too-inaccurate"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"stdin": "a.txt"}, {"run": "./sum", "stdin": "a.txt"}),
        ({"inputs": {"train": ["a.txt"]}}, {"run": "./sum", "stdin": "{input}"}),
        ({"stdin": "a.txt", "inputs": {"train": ["a.txt"]}}, {"run": "./sum {input}", "stdin": "a.txt"}),
    ],
)
def test_flags_beside_a_c_file_are_kept_and_the_rest_is_fitted_to_them(tmp_path, given, expected):
    write(tmp_path, {"sum.c": ECHO, "a.txt": "4"})
    assert complete(tmp_path, ["sum.c"], given, api.Progress(), False).items() >= (given | expected).items()


def test_run_alone_implies_the_build_that_makes_that_program(tmp_path):
    write(tmp_path, {"one.c": HELLO, "two.c": "int main(void) { return 7; }\n"})
    said = looppunch(tmp_path, "tune", "--run", "./two", status=3).stderr
    assert "Building with: cc -O2 two.c -o two -lm" in said
    assert "exited with status 7" in said


@pytest.mark.parametrize(
    ("files", "name", "said"),
    [
        ({}, "absent.c", "no such file"),
        ({"notes.txt": ""}, "notes.txt", "no C file"),
        ({"lib.c": "int x;"}, "lib.c", "no main"),
        ({"copy.c": COPY}, "copy.c", "Usage: copy"),
        ({"a.c": HELLO, "looppunch.toml": ""}, "a.c", "name no file"),
    ],
)
def test_a_file_that_cannot_be_tuned_is_explained(tmp_path, files, name, said):
    with pytest.raises(api.UsageError, match=said):
        api.tune([name], root=write(tmp_path, files))


def test_where_every_guess_fails_the_one_that_compiled_most_is_reported(tmp_path):
    configure = "printf 'all: part.o\\n\\tmakeinfo-is-missing\\n' > Makefile\n"
    write(tmp_path, {"GNUmakefile": "include Makefile\n", "configure": configure, "part.c": "void part(void) {}\n"})
    assert "makeinfo-is-missing" in api.init(root=tmp_path).todo[0]
