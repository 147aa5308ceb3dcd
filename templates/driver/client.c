/* Takes the compiler's place in a build. It sends its command line to driver/build/wrapper/server.py, and runs the
 * commands that come back, so they get the files, limits and variables that the build gave the compiler.
 *
 * A message is a count and that many words, each ended by a zero byte. An order is "run" or "exec" and a command, or
 * "exit", a status and a complaint. */
#define _GNU_SOURCE
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static void fail(const char *what) {
    perror(what);
    _exit(127);
}

static void send_words(FILE *to, char **words) {
    int count = 0;
    while (words[count]) count++;
    fprintf(to, "%d%c", count, 0);
    for (; *words; words++) fwrite(*words, strlen(*words) + 1, 1, to);
}

static char *read_word(FILE *from) {
    char *word = NULL;
    size_t size = 0;
    if (getdelim(&word, &size, 0, from) < 0) fail("looppunch's compiler wrapper has ended");
    return word;
}

int main(int argc, char **argv) {
    struct sockaddr_un address = {AF_UNIX};
    const char *name = getenv("LOOPPUNCH_SERVER");
    int line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    strncpy(address.sun_path + 1, name ? name : "", sizeof address.sun_path - 2);
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1);
    if (connect(line, (struct sockaddr *)&address, size)) fail("looppunch's compiler wrapper cannot be reached");
    setenv("LOOPPUNCH_SERVER", "", 1); /* what the compiler starts is not wrapped */
    signal(SIGCHLD, SIG_DFL);
    FILE *to = fdopen(line, "w"), *from = fdopen(line, "r");
    if (!(argv[0] = getcwd(NULL, 0))) fail("getcwd");
    send_words(to, argv);
    send_words(to, environ);
    for (;;) {
        fflush(to);
        int count = atoi(read_word(from)), status;
        char **order = calloc(count + 1, sizeof *order);
        for (int i = 0; i < count; i++) order[i] = read_word(from);
        if (!strcmp(order[0], "exit")) return fputs(order[2], stderr), atoi(order[1]);
        pid_t child = strcmp(order[0], "exec") ? fork() : 0;
        if (!child) execvp(order[1], order + 1);
        if (child <= 0 || waitpid(child, &status, 0) < 0) fail(order[1]);
        fprintf(to, "1%c%d%c", 0, WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), 0);
    }
}
