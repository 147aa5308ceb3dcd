"""What the C library's functions do, as far as edits need to know. A function that is not listed may do anything."""

import re
from dataclasses import dataclass
from enum import Flag, auto

from looppunch.rewriter.frontend.source import word_set

OVERWRITES = word_set("memcpy memmove memset bzero strcpy sprintf snprintf")  # they do not read what they write


class Does(Flag):
    """What code may do besides computing with its own variables."""

    NOTHING = 0
    STORES = auto()  # it writes through a pointer
    UPDATES = auto()  # it moves on a random generator whose state it is given
    GLOBALS = auto()  # it writes a global or static variable, or state that the library keeps
    IO = auto()
    STOPS = auto()  # it may not return; a failed assertion does not count
    ALLOCATES = auto()
    FREES = auto()
    THREADS = auto()  # it takes a lock, or touches something volatile or atomic
    UNKNOWN = auto()  # it has assembly, or calls a function that is neither in this unit nor listed here

    @property
    def words(self) -> str:
        """The first of these, to follow "it" in a message."""
        return next(text for flag, text in _WORDS.items() if flag & self)


_WORDS = {
    Does.IO: "does input or output",
    Does.THREADS: "shares something with other threads",
    Does.GLOBALS: "changes a global or static variable",
    Does.FREES: "frees memory",
    Does.UNKNOWN: "runs code that is not in this unit, whose effects are not known",
    Does.STOPS: "may not return",
    Does.ALLOCATES: "allocates memory",
    Does.STORES: "writes through a pointer",
    Does.UPDATES: "draws random numbers",
}


@dataclass(frozen=True)
class Behaviour:
    does: Does = Does.NOTHING
    writes: range = range(0)  # the arguments that it may write through
    costly: bool = False  # as a maths function is


def _table(*rows: tuple[str, Behaviour]) -> dict[str, Behaviour]:
    return {name: behaviour for names, behaviour in rows for name in word_set(names)}


def _each_width(names: str) -> str:
    return " ".join(name + suffix for name in names.split() for suffix in ("", "f", "l"))


_FIRST, _REST = range(1), range(1, 64)
_FUNCTIONS = _table(
    (
        _each_width(
            """tgamma lgamma asinh acosh atanh exp10 j0 j1 jn y0 y1 yn remainder cabs carg cexp clog cpow csqrt csin
            ccos"""
        ),
        Behaviour(costly=True),
    ),
    (
        _each_width(
            """creal cimag conj nearbyint llrint llround fdim scalbn ilogb logb nextafter nan inf huge_val isnan isinf
            signbit"""
        )
        + """ isfinite isnormal isinf_sign fpclassify isgreater isgreaterequal isless islessequal isunordered div ldiv
        memcmp memchr strlen strnlen strcmp strncmp strcasecmp strncasecmp strchr strrchr strstr strspn strcspn strpbrk
        atoi atol atoll atof bsearch isalpha isdigit isalnum isspace isupper islower isprint ispunct isxdigit toupper
        tolower __ctype_b_loc __ctype_toupper_loc __ctype_tolower_loc __errno_location htonl htons ntohl ntohs
        constant_p prefetch assume_aligned object_size unreachable alloca shuffle shufflevector
        omp_get_thread_num omp_get_num_threads __looppunch_offsetof __looppunch__builtin_convertvector
        __assert_fail __assert_rtn __assert""",
        Behaviour(),
    ),
    ("memcpy memmove memset bzero strcpy strncpy strcat strncat sprintf snprintf qsort", Behaviour(writes=_FIRST)),
    (_each_width("modf frexp sincos") + " strtod strtof strtol strtoul strtoll", Behaviour(writes=_REST, costly=True)),
    ("sscanf add_overflow sub_overflow mul_overflow", Behaviour(writes=_REST)),
    ("rand random drand48 lrand48 mrand48 srand srandom srand48 clock", Behaviour(Does.GLOBALS)),
    ("strtok time", Behaviour(Does.GLOBALS, _FIRST)),
    ("rand_r erand48 nrand48 jrand48", Behaviour(Does.UPDATES, _FIRST)),
    ("printf fprintf puts fputs putchar putc fputc fwrite fflush perror getchar getc fgetc feof", Behaviour(Does.IO)),
    ("fgets fread", Behaviour(Does.IO, _FIRST)),
    ("scanf fscanf", Behaviour(Does.IO, _REST)),
    ("exit _exit _Exit quick_exit abort trap longjmp _longjmp siglongjmp pthread_exit err errx", Behaviour(Does.STOPS)),
    ("malloc calloc aligned_alloc strdup strndup", Behaviour(Does.ALLOCATES)),
    ("realloc", Behaviour(Does.ALLOCATES | Does.FREES, _FIRST)),
    ("free", Behaviour(Does.FREES, _FIRST)),
)
_BITS = re.compile(r"(?:popcount|clz|ctz|ffs|parity)l{0,2}|bswap[0-9]+")
_THREADS = re.compile(r"(?:pthread|mtx|cnd|thrd|sem|atomic|__atomic|__sync|__c11_atomic)_\w+|omp_\w+_lock")
_VECTOR = re.compile(r"ia32_(?!rd|.fence|pause|x[a-z]*save)\w+|(?:neon|aarch64)_\w+")


def behaviour_of(name: str) -> Behaviour | None:
    """Return what a function does, given its name without `__builtin_`; None if that is not known."""
    if _BITS.fullmatch(name):
        return Behaviour()
    if _VECTOR.fullmatch(name):
        return Behaviour(writes=range(0 if "load" in name or "gather" in name else 4))
    if name not in _FUNCTIONS and _THREADS.fullmatch(name):
        return Behaviour(Does.THREADS, range(64))
    return _FUNCTIONS.get(name)
