/* The system calls that a shell cannot make. It exits 0 if the call worked. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <semaphore.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

static struct sockaddr_in loopback(const char *port) {
    return (struct sockaddr_in){AF_INET, htons(atoi(port)), {htonl(INADDR_LOOPBACK)}, {0}};
}

/* A place is a loopback port, a path, or @name for an abstract socket. */
static int open_socket(const char *place, int type, int (*call)(int, const struct sockaddr *, socklen_t)) {
    struct sockaddr_in internet = loopback(place);
    struct sockaddr_un local = {AF_UNIX, {0}};
    int is_port = place[0] >= '0' && place[0] <= '9';
    strncpy(local.sun_path, place, sizeof local.sun_path - 1);
    if (place[0] == '@') local.sun_path[0] = 0;
    int fd = socket(is_port ? AF_INET : AF_UNIX, type, 0);
    socklen_t length = is_port ? sizeof internet : offsetof(struct sockaddr_un, sun_path) + strlen(place);
    if (fd < 0 || call(fd, is_port ? (void *)&internet : (void *)&local, length)) exit(1);
    return fd;
}

static int do_bind(int fd, const struct sockaddr *to, socklen_t length) { return bind(fd, to, length); }
static int do_connect(int fd, const struct sockaddr *to, socklen_t length) { return connect(fd, to, length); }

static void pour(int from, int to) {
    char bytes[4096];
    for (ssize_t length; (length = read(from, bytes, sizeof bytes)) > 0;)
        if (write(to, bytes, length) != length) exit(1);
}

/* Prints its port, and greets every caller from the background. */
static int serve(const char *place) {
    int fd = open_socket(place, SOCK_STREAM, do_bind);
    struct sockaddr_in own = {0};
    socklen_t length = sizeof own;
    if (listen(fd, 8) || getsockname(fd, (void *)&own, &length)) return 1;
    dprintf(1, "%d\n", ntohs(own.sin_port));
    if (fork()) return 0;
    close(1);
    for (int caller; (caller = accept(fd, 0, 0)) >= 0; close(caller)) dprintf(caller, "hello\n");
    return 0;
}

static int talk(const char *place) {
    int fd = open_socket(place, SOCK_STREAM, do_connect);
    pour(0, fd);
    shutdown(fd, SHUT_WR);
    pour(fd, 1);
    return 0;
}

/* Leaves its session and its parent, connects to a place to show that it lives, and waits with its output open. */
static int escape(const char *place) {
    int ready[2];
    char byte;
    if (pipe(ready)) return 1;
    if (fork()) return close(ready[1]), read(ready[0], &byte, 1) != 1;
    if (setsid() < 0 || fork()) _exit(0);
    open_socket(place, SOCK_STREAM, do_connect);
    if (write(ready[1], "", 1) != 1) return 1;
    for (;;) pause();
}

static int occupy(size_t megabytes, int touches) {
    char *memory = mmap(0, megabytes << 20, touches ? PROT_WRITE : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return 1;
    if (touches) memset(memory, 1, megabytes << 20), pause();
    return 0;
}

/* Messages stay apart, and none goes to the address that it is sent to. */
static int datagram_pair(const char *path) {
    int ends[2];
    char bytes[8];
    struct sockaddr_un other = {AF_UNIX, {0}};
    strncpy(other.sun_path, path, sizeof other.sun_path - 1);
    if (socketpair(AF_UNIX, SOCK_DGRAM, 0, ends)) return 1;
    if (*path) return sendto(ends[0], "x", 1, 0, (void *)&other, sizeof other) != 1;
    return write(ends[0], "a", 1) != 1 || write(ends[0], "bc", 2) != 2 || read(ends[1], bytes, sizeof bytes) != 1;
}

/* What servers and clients do: look for a free port, connect before it listens and again after, and hang up. */
static int socket_life(void) {
    struct sockaddr_in place = loopback("8124");
    char byte;
    close(open_socket("8124", SOCK_STREAM, do_bind));
    int server = open_socket("8124", SOCK_STREAM, do_bind), client = socket(AF_INET, SOCK_STREAM, 0);
    if (!do_connect(client, (void *)&place, sizeof place) || listen(server, 1) || listen(server, 8)) return 1;
    for (int i = 0; i < 200; i++) close(socket(AF_INET, SOCK_STREAM, 0));
    if (do_connect(client, (void *)&place, sizeof place)) return 1;
    int accepted = accept(server, 0, 0);
    close(client), close(server);
    return read(accepted, &byte, 1) != 0 || !do_connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&place, sizeof place);
}

/* Two servers share a port, and a client that does not block tries again after it was refused. */
static int shared_port(void) {
    struct sockaddr_in place = loopback("8125");
    int on = 1, client = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), servers[2];
    for (int i = 0; i < 2; i++) {
        servers[i] = socket(AF_INET, SOCK_STREAM, 0);
        setsockopt(servers[i], SOL_SOCKET, SO_REUSEPORT, &on, sizeof on);
        if (do_bind(servers[i], (void *)&place, sizeof place)) return 1;
    }
    if (!do_connect(client, (void *)&place, sizeof place) || listen(servers[0], 1)) return 1;
    for (int i = 0; i < 100; i++, usleep(1000)) {
        do_connect(client, (void *)&place, sizeof place);
        if (send(client, "x", 1, MSG_NOSIGNAL) == 1) return 0;
    }
    return 1;
}

/* A server binds, hands the socket to a worker and binds another meanwhile. What it accepts has the same port. */
static int handed_over(void) {
    struct sockaddr_in place = loopback("8126"), own = {0};
    socklen_t length = sizeof own;
    int ends[2], server = open_socket("8126", SOCK_STREAM, do_bind);
    struct { struct cmsghdr head; int fd; } control = {{.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}, server};
    char byte = 0;
    struct iovec data = {&byte, 1};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) || sendmsg(ends[0], &message, 0) != 1 || close(server)) return 1;
    open_socket("8127", SOCK_STREAM, do_bind);
    if (recvmsg(ends[1], &message, 0) != 1 || listen(control.fd, 1)) return 1;
    open_socket("8126", SOCK_STREAM, do_connect);
    return getsockname(accept(control.fd, 0, 0), (void *)&own, &length) || memcmp(&own, &place, sizeof own);
}

/* As Java does. */
static int ask_about_loopback(void) {
    struct ifreq request = {.ifr_name = "lo"};
    return ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCGIFNETMASK, &request) != 0;
}

static int send_udp(const char *port) {
    struct sockaddr_in place = loopback(port);
    return sendto(socket(AF_INET, SOCK_DGRAM, 0), "x", 1, 0, (void *)&place, sizeof place) != 1;
}

static int use_temporary_file(void) {
    FILE *file = tmpfile();
    return !file || fclose(file);
}

static int attempt(int count, char **args) {
    const char *verb = args[1], *first = count > 2 ? args[2] : "";
#define IS(name) (strcmp(verb, name) == 0)
    if (IS("serve")) return serve(first);
    if (IS("talk")) return talk(first);
    if (IS("reach")) return open_socket(first, SOCK_STREAM, do_connect) < 0;
    if (IS("datagram")) return write(open_socket(first, SOCK_DGRAM, do_connect), "x", 1) != 1;
    if (IS("hardened")) return prctl(PR_SET_DUMPABLE, 0) || open(first, O_RDONLY) < 0 || talk(args[3]);
    if (IS("pair")) return datagram_pair(first);
    if (IS("life")) return socket_life() || shared_port() || handed_over();
    if (IS("interface")) return ask_about_loopback();
    if (IS("udp")) return send_udp(first);
    if (IS("mailbox")) return socket(AF_UNIX, SOCK_DGRAM, 0) < 0;
    if (IS("tmpfile")) return use_temporary_file();
    if (IS("attribute")) return setxattr(first, "user.a", "b", 1, 0) != 0;
    if (IS("escape")) return escape(first);
    if (IS("rename")) return rename(first, args[3]) != 0;
    if (IS("fill")) return occupy(atol(first), 1);
    if (IS("reserve")) return occupy(atol(first), 0);
    if (IS("unshare")) return unshare(CLONE_NEWUSER) != 0;
    if (IS("semaphore")) return sem_open(first, O_CREAT | O_EXCL, 0600, 1) == SEM_FAILED || sem_unlink(first);
    if (IS("segment")) return shmget(atoi(first), 64, count > 3 ? IPC_CREAT | 0600 : 0) < 0;
    if (IS("terminal")) {
        int near = posix_openpt(O_RDWR | O_NOCTTY);
        return near < 0 || unlockpt(near) || open(ptsname(near), O_RDWR | O_NOCTTY) < 0;
    }
    return 2;
}

int main(int count, char **args) {
    int code = attempt(count, args);
    if (code) perror(args[1]);
    return code;
}
