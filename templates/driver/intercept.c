/* Preloaded into the user's build, and into runs in a copy that links to large files. It has two jobs.
 *
 * While LOOPPUNCH_PLAN is set, whoever starts a C compiler starts our wrapper instead, however the compiler is
 * named: through PATH, hard-coded in a Makefile, or by the absolute path in a CMake cache.
 *
 * It also keeps writes out of the user's tree. A large file is only a link into LOOPPUNCH_BLOBS, and becomes a
 * private copy when it is opened for writing; opening anything else under LOOPPUNCH_ROOT for writing fails. */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static char *lookup(char *const env[], const char *prefix) {
    for (; env && *env; env++)
        if (!strncmp(*env, prefix, strlen(prefix))) return *env + strlen(prefix);
    return NULL;
}

/* gcc, gcc-12, x86_64-linux-gnu-gcc-12, and the same for the other names. */
static int is_compiler(const char *path) {
    static const char *const names[] = {"cc", "gcc", "clang", "c++", "g++", "clang++"};
    const char *base = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    size_t end = strlen(base), digits = end;
    while (digits && strchr("0123456789.", base[digits - 1])) digits--;
    if (digits && digits < end && base[digits - 1] == '-') end = digits - 1;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        size_t n = strlen(names[i]);
        if (end >= n && !strncmp(base + end - n, names[i], n) && (end == n || base[end - n - 1] == '-')) return 1;
    }
    return 0;
}

static size_t count(char *const argv[]) {
    size_t n = 0;
    while (argv[n]) n++;
    return n;
}

/* Whether this is one of the many tests that autoconf or CMake compiles. The wrapper would only pass it on. */
static int is_configure_test(char *const argv[]) {
    for (; *argv; argv++)
        if (!strcmp(*argv, "conftest.c") || !strncmp(*argv, "CMakeFiles/cmTC_", 16)) return 1;
    return 0;
}

/* Fills `line` with the wrapper's command line, if `path` is a compiler to wrap. Allocates nothing: the caller
 * may be the child of a vfork. */
static int wrap(const char *path, int searched, char *const argv[], char *const env[], char **line) {
    if (!argv[0] || !lookup(env, "LOOPPUNCH_PLAN=") || !is_compiler(path) || is_configure_test(argv)) return 0;
    if ((!searched || strchr(path, '/')) && access(path, X_OK)) return 0;
    line[0] = lookup(env, "LOOPPUNCH_PYTHON=");
    line[1] = "-IS";
    line[2] = lookup(env, "LOOPPUNCH_WRAPPER=");
    line[3] = (char *)path;
    memcpy(line + 4, argv + 1, count(argv) * sizeof *line);
    return line[0] && line[2];
}

int execve(const char *path, char *const argv[], char *const env[]) {
    char *line[count(argv) + 5];
    return wrap(path, 0, argv, env, line) ? REAL(execve)(line[0], line, env) : REAL(execve)(path, argv, env);
}

int execvpe(const char *path, char *const argv[], char *const env[]) {
    char *line[count(argv) + 5];
    return wrap(path, 1, argv, env, line) ? REAL(execve)(line[0], line, env) : REAL(execvpe)(path, argv, env);
}

int execv(const char *path, char *const argv[]) { return execve(path, argv, environ); }
int execvp(const char *path, char *const argv[]) { return execvpe(path, argv, environ); }

#define SPAWN(name, searched)                                                                     \
    int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,             \
             const posix_spawnattr_t *attributes, char *const argv[], char *const env[]) {        \
        char *line[count(argv) + 5];                                                              \
        if (wrap(path, searched, argv, env, line)) path = line[0], argv = line;                   \
        return REAL(name)(pid, path, actions, attributes, argv, env);                             \
    }
SPAWN(posix_spawn, 0)
SPAWN(posix_spawnp, 1)

static int is_under(const char *path, const char *folder) {
    size_t n = folder ? strlen(folder) : 0;
    return n && !strncmp(path, folder, n) && (path[n] == '/' || !path[n]);
}

static int make_private(int at, const char *path, int keep) {
    char buffer[1 << 14];
    ssize_t n = 0;
    int from = REAL(openat)(at, path, O_RDONLY);
    int to = unlinkat(at, path, 0) ? -1 : REAL(openat)(at, path, O_WRONLY | O_CREAT | O_EXCL, 0644);
    while (keep && to >= 0 && (n = read(from, buffer, sizeof buffer)) > 0 && write(to, buffer, (size_t)n) == n) {}
    close(from);
    return to >= 0 && !close(to) && !n;
}

static int may_write(int at, const char *path, int keep) {
    char text[PATH_MAX], real[PATH_MAX];
    ssize_t n = path ? readlinkat(at, path, text, sizeof text - 1) : -1;
    if (n > 0 && (text[n] = 0, is_under(text, lookup(environ, "LOOPPUNCH_BLOBS=")))) return make_private(at, path, keep);
    if (!path || (at != AT_FDCWD && *path != '/') || strlen(path) >= sizeof text) return 1;
    char *slash = strrchr(strcpy(text, path), '/');
    if (slash) slash[1] = 0;
    if (!realpath(slash ? text : ".", real)) return 1;
    if (!is_under(real, lookup(environ, "LOOPPUNCH_ROOT=")) || is_under(real, lookup(environ, "LOOPPUNCH_HOME=")))
        return 1;
    errno = EROFS;
    return 0;
}

#define OPEN(name, at, parameters, ...)                                                           \
    int name parameters {                                                                         \
        va_list rest;                                                                             \
        va_start(rest, flags);                                                                    \
        int mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0; \
        va_end(rest);                                                                             \
        if ((flags & O_ACCMODE) != O_RDONLY && !may_write(at, path, !(flags & O_TRUNC))) return -1; \
        return REAL(name)(__VA_ARGS__, flags, mode);                                              \
    }
OPEN(open, AT_FDCWD, (const char *path, int flags, ...), path)
OPEN(openat, at, (int at, const char *path, int flags, ...), at, path)

#define FOPEN(name, parameters, ...)                                                              \
    FILE *name parameters {                                                                       \
        if (strpbrk(mode, "wa+") && !may_write(AT_FDCWD, path, *mode != 'w')) return NULL;        \
        return REAL(name)(__VA_ARGS__);                                                           \
    }
FOPEN(fopen, (const char *path, const char *mode), path, mode)
FOPEN(freopen, (const char *path, const char *mode, FILE *file), path, mode, file)

int creat(const char *path, mode_t mode) { return open(path, O_WRONLY | O_CREAT | O_TRUNC, mode); }

#ifdef __GLIBC__
OPEN(open64, AT_FDCWD, (const char *path, int flags, ...), path)
OPEN(openat64, at, (int at, const char *path, int flags, ...), at, path)
FOPEN(fopen64, (const char *path, const char *mode), path, mode)
FOPEN(freopen64, (const char *path, const char *mode, FILE *file), path, mode, file)
int creat64(const char *path, mode_t mode) { return open64(path, O_WRONLY | O_CREAT | O_TRUNC, mode); }
#endif
