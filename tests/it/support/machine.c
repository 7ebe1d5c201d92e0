// Loaded into the server with LD_PRELOAD, to stand in for a machine whose clock is wrong or whose
// disk fails. Files in the folder that $MACHINE names control it; machine.rs says which.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int open_control(const char *name, int flags) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("MACHINE"), name);
    return open(path, flags, 0600);
}

static int is_set(const char *name) {
    int control = open_control(name, O_RDONLY);
    return control >= 0 && close(control) == 0;
}

static long number_in(const char *name) {
    char text[32] = {0};
    int control = open_control(name, O_RDONLY);
    if (control < 0) return 0;
    long number = read(control, text, sizeof text - 1) > 0 ? atol(text) : 0;
    close(control);
    return number;
}

static void take_step(void) {
    static _Atomic long steps;
    if (++steps == number_in("last-step")) raise(SIGKILL);
}

int rename(const char *from, const char *to) {
    return take_step(), REAL(rename)(from, to);
}

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags) {
    return take_step(), REAL(linkat)(from_folder, from, to_folder, to, flags);
}

int unlink(const char *path) {
    return take_step(), REAL(unlink)(path);
}

// The last part of the path of an open file.
static const char *name_of(int file, char path[PATH_MAX]) {
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = 0;
    return basename(path);
}

static int is_named(int file, const char *name) {
    char path[PATH_MAX];
    return strcmp(name_of(file, path), name) == 0;
}

static void stall_while(const char *trouble) {
    while (is_set(trouble)) {
        close(open_control("stalled", O_WRONLY | O_CREAT));
        usleep(1000);
    }
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = REAL(clock_gettime)(clock, time);
    if (clock == CLOCK_REALTIME) time->tv_sec += number_in("clock");
    long stopped_at = clock == CLOCK_REALTIME ? number_in("stopped-clock") : 0;
    if (stopped_at) *time = (struct timespec){.tv_sec = stopped_at};
    return result;
}

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t at) {
    if (is_set("stalling") && is_named(file, "semel.db-wal")) stall_while("stalling");
    if (is_set("failing-writes") && is_named(file, "semel.db")) return errno = EIO, -1;
    return REAL(pwrite64)(file, bytes, count, at);
}

// Copies what the file holds now, which is all of it that would survive a loss of power.
static void keep(int file) {
    static pthread_mutex_t copying = PTHREAD_MUTEX_INITIALIZER;
    static char bytes[1 << 16];
    char path[PATH_MAX], draft[PATH_MAX], kept[PATH_MAX];
    struct stat status;
    if (fstat(file, &status) != 0) return;
    if (S_ISDIR(status.st_mode)) {
        // This makes a removal last, and the rollback journal is the one file that SQLite removes.
        snprintf(kept, sizeof kept, "%s/synced/semel.db-journal", getenv("MACHINE"));
        if (faccessat(file, "semel.db-journal", F_OK, 0) != 0) unlink(kept);
        return;
    }
    snprintf(draft, sizeof draft, "%s/synced/draft", getenv("MACHINE"));
    snprintf(kept, sizeof kept, "%s/synced/%s", getenv("MACHINE"), name_of(file, path));
    pthread_mutex_lock(&copying);
    int copy = open(draft, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    ssize_t length;
    for (off_t at = 0; (length = pread(file, bytes, sizeof bytes, at)) > 0; at += length) {
        if (write(copy, bytes, length) != length) abort();
    }
    close(copy);
    rename(draft, kept);
    pthread_mutex_unlock(&copying);
}

int fsync(int file) {
    take_step();
    int is_log = is_named(file, "semel.db-wal");
    if (is_log) stall_while("stalling-syncs");
    if (is_set(is_log ? "failing-syncs-of-log" : "failing-syncs")) return errno = EIO, -1;
    if (is_set("synced")) keep(file);
    return 0;
}

int fdatasync(int file) {
    return fsync(file);
}
