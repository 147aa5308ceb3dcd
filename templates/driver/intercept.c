/* Preloaded into the user's builds, runs and tests. It has four jobs.
 *
 * While LOOPPUNCH_SERVER has a value, whoever starts a C compiler starts client.c instead, however the compiler is
 * named: through PATH, hard-coded in a Makefile, or by the absolute path in a CMake cache. A command that is given
 * an environment of its own, as by SCons or `env -i`, gets our variables added.
 *
 * The kernel denies writes outside the command's own folders, and does not say which. So each path that is refused
 * is added to the file LOOPPUNCH_DENIED, for a message. And tmpfile() is made to use TMPDIR, which glibc's does not.
 *
 * The kernel does not confine changes to a file's mode, owner or times, so they are refused here.
 *
 * It looks after the checkers' reports: gcc's UndefinedBehaviorSanitizer would not open its log beside
 * AddressSanitizer, and Valgrind would overwrite a process's report at each exec. */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>
#include <utime.h>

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

static size_t count(char *const words[]) {
    size_t n = 0;
    while (words && words[n]) n++;
    return n;
}

static const char *const our_names[] = {"LOOPPUNCH_SERVER=", "LOOPPUNCH_CLIENT=", "LOOPPUNCH_DENIED=", "LD_PRELOAD=",
                                        "LOOPPUNCH_WRITABLE=", "TMPDIR=", "SOURCE_DATE_EPOCH=", "CCACHE_DISABLE=",
                                        "ASAN_OPTIONS="};
enum { OURS = sizeof our_names / sizeof *our_names };
static char *our_variables[OURS];

__attribute__((constructor)) static void remember_variables(void) {
    for (int i = 0; i < OURS && lookup(environ, our_names[0]); i++) {
        char *value = lookup(environ, our_names[i]);
        our_variables[i] = value ? strdup(value - strlen(our_names[i])) : NULL;
    }
}

/* Whether this is one of the many tests that autoconf or CMake compiles. The wrapper would only pass it on. */
static int is_configure_test(char *const argv[]) {
    for (; *argv; argv++)
        if (!strcmp(*argv, "conftest.c") || !strncmp(*argv, "CMakeFiles/cmTC_", 16)) return 1;
    return 0;
}

/* Fills `line` and `full` with the command and the environment to start, and returns the program's path. Allocates
 * nothing: the caller may be the child of a vfork. */
static const char *wrap(const char *path, int searched, char *const argv[], char *const env[], char **line,
                        char **full) {
    size_t n = count(env), is_cleared = !lookup(env, our_names[0]);
    for (size_t i = 0; i < n; i++) full[i] = env[i];
    for (int i = 0; i < OURS && is_cleared; i++)
        if (our_variables[i] && !lookup(env, our_names[i])) full[n++] = our_variables[i];
    full[n] = NULL;
    char *server = lookup(full, our_names[0]), *client = lookup(full, our_names[1]);
    int wraps = server && *server && client && count(argv) && is_compiler(path) && !is_configure_test(argv) &&
                ((searched && !strchr(path, '/')) || !access(path, X_OK));
    n = count(argv);
    for (size_t i = 0; i < n; i++) line[i + wraps] = argv[i];
    line[n + wraps] = NULL;
    if (wraps) line[0] = client, line[1] = (char *)path;
    return wraps ? client : path;
}

#define EXEC(name, searched)                                                                      \
    int name(const char *path, char *const argv[], char *const env[]) {                           \
        char *line[count(argv) + 2], *full[count(env) + OURS + 1];                                \
        return REAL(name)(wrap(path, searched, argv, env, line, full), line, full);               \
    }
EXEC(execve, 0)
EXEC(execvpe, 1)

int execv(const char *path, char *const argv[]) { return execve(path, argv, environ); }
int execvp(const char *path, char *const argv[]) { return execvpe(path, argv, environ); }

#define EXECL(name, with_array)                                                                   \
    int name(const char *path, const char *first, ...) {                                          \
        va_list rest;                                                                             \
        size_t n = 1;                                                                             \
        for (va_start(rest, first); first && va_arg(rest, char *);) n++;                          \
        va_end(rest);                                                                             \
        char *argv[n + 1];                                                                        \
        argv[n = 0] = (char *)first;                                                              \
        for (va_start(rest, first); argv[n]; n++) argv[n + 1] = va_arg(rest, char *);             \
        va_end(rest);                                                                             \
        return with_array(path, argv);                                                            \
    }
EXECL(execl, execv)
EXECL(execlp, execvp)

#define SPAWN(name, searched)                                                                     \
    int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,             \
             const posix_spawnattr_t *attributes, char *const argv[], char *const env[]) {        \
        char *line[count(argv) + 2], *full[count(env) + OURS + 1];                                \
        path = wrap(path, searched, argv, env, line, full);                                       \
        return REAL(name)(pid, path, actions, attributes, line, full);                            \
    }
SPAWN(posix_spawn, 0)
SPAWN(posix_spawnp, 1)

static void note_denied(int at, const char *path) {
    char link[32], text[2 * PATH_MAX];
    const char *log = lookup(environ, "LOOPPUNCH_DENIED=");
    if (errno != EACCES || !log || !path || strlen(path) >= PATH_MAX) return;
    snprintf(link, sizeof link, at == AT_FDCWD ? "/proc/self/cwd" : "/proc/self/fd/%d", at);
    ssize_t n = *path == '/' ? 0 : readlink(link, text, PATH_MAX - 1);
    int file = n < 0 ? -1 : REAL(open)(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (file >= 0) {
        n += sprintf(text + n, n ? "/%s" : "%s", path);
        write(file, text, (size_t)n + 1);
        close(file);
    }
    errno = EACCES;
}

#define OPEN(name, at, parameters, ...)                                                           \
    int name parameters {                                                                         \
        va_list rest;                                                                             \
        va_start(rest, flags);                                                                    \
        int mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0; \
        va_end(rest);                                                                             \
        int file = REAL(name)(__VA_ARGS__, flags, mode);                                          \
        if (file < 0 && (flags & O_ACCMODE) != O_RDONLY) note_denied(at, path);                   \
        return file;                                                                              \
    }
OPEN(open, AT_FDCWD, (const char *path, int flags, ...), path)
OPEN(openat, at, (int at, const char *path, int flags, ...), at, path)

#define FOPEN(name, parameters, ...)                                                              \
    FILE *name parameters {                                                                       \
        FILE *opened = REAL(name)(__VA_ARGS__);                                                   \
        if (!opened && strpbrk(mode, "wa+")) note_denied(AT_FDCWD, path);                         \
        return opened;                                                                            \
    }
FOPEN(fopen, (const char *path, const char *mode), path, mode)
FOPEN(freopen, (const char *path, const char *mode, FILE *file), path, mode, file)

#define CHANGE(name, at, parameters, ...)                                                         \
    int name parameters {                                                                         \
        int result = REAL(name)(__VA_ARGS__);                                                     \
        if (result < 0) note_denied(at, path);                                                    \
        return result;                                                                            \
    }
CHANGE(creat, AT_FDCWD, (const char *path, mode_t mode), path, mode)
CHANGE(mkdir, AT_FDCWD, (const char *path, mode_t mode), path, mode)
CHANGE(mkstemp, AT_FDCWD, (char *path), path)
CHANGE(remove, AT_FDCWD, (const char *path), path)
CHANGE(rename, AT_FDCWD, (const char *from, const char *path), from, path)
CHANGE(symlinkat, at, (const char *target, int at, const char *path), target, at, path)
CHANGE(truncate, AT_FDCWD, (const char *path, off_t size), path, size)
CHANGE(unlink, AT_FDCWD, (const char *path), path)
CHANGE(unlinkat, at, (int at, const char *path, int flags), at, path, flags)

/* Whether a file lies outside every line of LOOPPUNCH_WRITABLE. With no `path`, it is the open file `at`. */
static int is_protected(int at, const char *path, int flags) {
    char link[32], real[PATH_MAX];
    const char *line = lookup(environ, "LOOPPUNCH_WRITABLE="), *end;
    int opens = path && *path;
    int file = opens ? REAL(openat)(at, path, O_PATH | O_CLOEXEC | (flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0)) : at;
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    ssize_t size = file < 0 ? -1 : readlink(link, real, PATH_MAX - 1);
    if (opens && file >= 0) close(file);
    if (!line || size <= 0 || *real != '/') return 0;
    real[size] = 0;
    if (!strncmp(real, "/dev/pts/", 9) || !strncmp(real, "/memfd:", 7)) return 0;
    for (; (end = strchr(line, '\n')); line = end + 1)
        if (!strncmp(real, line, end - line) && (end - line == 1 || !real[end - line] || real[end - line] == '/')) return 0;
    errno = EACCES;
    note_denied(at, opens ? path : real);
    return 1;
}

#define GUARD(name, at, path, flags, parameters, ...)                                             \
    int name parameters { return is_protected(at, path, flags) ? -1 : REAL(name)(__VA_ARGS__); }
GUARD(chmod, AT_FDCWD, path, 0, (const char *path, mode_t mode), path, mode)
GUARD(fchmod, at, NULL, 0, (int at, mode_t mode), at, mode)
GUARD(fchmodat, at, path, flags, (int at, const char *path, mode_t mode, int flags), at, path, mode, flags)
GUARD(chown, AT_FDCWD, path, 0, (const char *path, uid_t user, gid_t group), path, user, group)
GUARD(fchown, at, NULL, 0, (int at, uid_t user, gid_t group), at, user, group)
GUARD(fchownat, at, path, flags, (int at, const char *path, uid_t u, gid_t g, int flags), at, path, u, g, flags)
GUARD(lchown, AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, (const char *path, uid_t u, gid_t g), path, u, g)
GUARD(utime, AT_FDCWD, path, 0, (const char *path, const struct utimbuf *times), path, times)
GUARD(utimes, AT_FDCWD, path, 0, (const char *path, const struct timeval times[2]), path, times)
GUARD(futimes, at, NULL, 0, (int at, const struct timeval times[2]), at, times)
GUARD(futimens, at, NULL, 0, (int at, const struct timespec times[2]), at, times)
GUARD(utimensat, at, path, flags, (int at, const char *path, const struct timespec t[2], int flags), at, path, t, flags)

FILE *tmpfile(void) {
    char path[PATH_MAX];
    const char *folder = lookup(environ, "TMPDIR=");
    snprintf(path, sizeof path, "%s/tmpXXXXXX", folder ? folder : "/tmp");
    int file = mkstemp(path);
    if (file < 0) return NULL;
    unlink(path);
    return fdopen(file, "w+b");
}

#ifdef __GLIBC__
OPEN(open64, AT_FDCWD, (const char *path, int flags, ...), path)
OPEN(openat64, at, (int at, const char *path, int flags, ...), at, path)
FOPEN(fopen64, (const char *path, const char *mode), path, mode)
FOPEN(freopen64, (const char *path, const char *mode, FILE *file), path, mode, file)
FILE *tmpfile64(void) { return tmpfile(); }
#endif

static void rename_valgrind_report(void) {
    char from[PATH_MAX], to[PATH_MAX];
    const char *folder = lookup(environ, "LOOPPUNCH_REPORTS=");
    struct timespec now;
    int error = errno;
    clock_gettime(CLOCK_MONOTONIC, &now);
    snprintf(from, sizeof from, "%s/%d.xml", folder ? folder : "", getpid());
    snprintf(to, sizeof to, "%s/%d-%012ld%09ld.xml", folder ? folder : "", getpid(), (long)now.tv_sec, now.tv_nsec);
    if (folder) renameat(AT_FDCWD, from, AT_FDCWD, to);
    errno = error;
}

__attribute__((constructor)) static void keep_reports(void) {
    if (lookup(environ, "LOOPPUNCH_REPORTS=")) rename_valgrind_report(), pthread_atfork(0, 0, rename_valgrind_report);
    const char *log = lookup(environ, "LOOPPUNCH_SANITIZER_LOG=");
    void *runtime = log ? dlopen("libubsan.so.1", RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void (*set_path)(const char *) = runtime ? dlsym(runtime, "__sanitizer_set_report_path") : NULL;
    if (set_path) set_path(log);
}
