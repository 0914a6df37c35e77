/* dribble: stands between clients and a server's Unix socket, and passes the server's
 * bytes on in small pieces of seeded sizes, each after the client has read the last.
 *
 *   dribble SOCKET SERVER_SOCKET LIFETIME_S
 */
#include <linux/sockios.h>
#include <poll.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { LARGEST_PIECE = 23, CHUNK_BYTES = 1 << 16 };

static struct sockaddr_un address_of(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    return address;
}

static bool pass_on(int from, int to, bool in_pieces) {
    static char chunk[CHUNK_BYTES];
    static unsigned seed = 1;
    ssize_t length = read(from, chunk, sizeof chunk);
    for (ssize_t done = 0, piece; done < length; done += piece) {
        piece = in_pieces ? 1 + rand_r(&seed) % LARGEST_PIECE : length;
        piece = send(to, chunk + done, (size_t)(piece < length - done ? piece : length - done), MSG_NOSIGNAL);
        if (piece <= 0) return false;
        for (int unread = 0; in_pieces && ioctl(to, SIOCOUTQ, &unread) == 0 && unread > 0;) sched_yield();
    }
    return length > 0;
}

static void serve(int client, const char *server_path) {
    struct sockaddr_un address = address_of(server_path);
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    bool open = connect(server, (struct sockaddr *)&address, sizeof address) == 0;
    struct pollfd ends[] = {{client, POLLIN, 0}, {server, POLLIN, 0}};
    while (open && poll(ends, 2, -1) > 0)
        open = ends[0].revents ? pass_on(client, server, false) : pass_on(server, client, true);
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    struct sockaddr_un address = address_of(argv[1]);
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 16)) return 1;
    unsigned lifetime_s = (unsigned)strtol(argv[3], NULL, 10);
    alarm(lifetime_s);
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        if (fork() != 0) continue;
        alarm(lifetime_s);
        serve(client, argv[2]);
        _exit(0);
    }
    return 1;
}
