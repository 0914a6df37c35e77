/* The floor: the least that a client can do for a point select. It has no script, no clock and no
 * statistics, and it knows that each of the sink's replies is five packets.
 *
 *   bare_client SOCKET CONNECTIONS IN_FLIGHT SECONDS      prints the number of replies
 */
#include <mysql.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PACKETS_PER_REPLY = 5, KEYS = 1000000, KEY_DIGITS = 6, BUFFER_BYTES = 1 << 16, EVENTS = 256 };
static const char prefix[] = "\3SELECT c FROM sbtest1 WHERE id=";
enum { PREFIX_BYTES = sizeof prefix - 1, REQUEST_BYTES = 4 + PREFIX_BYTES + KEY_DIGITS };

static volatile sig_atomic_t stopping;
static void stop(int signal_number) { stopping = signal_number; }

static void ask(int fd, long count) {
    static char out[BUFFER_BYTES];
    static uint64_t state = 1;
    for (char *request = out; request < out + count * REQUEST_BYTES; request += REQUEST_BYTES) {
        memcpy(request, &(uint32_t){REQUEST_BYTES - 4}, 4);
        memcpy(request + 4, prefix, PREFIX_BYTES);
        state = state * 6364136223846793005ULL + 1;
        unsigned key = (unsigned)(state >> 33) % KEYS;
        for (int i = 1; i <= KEY_DIGITS; i++, key /= 10) request[REQUEST_BYTES - i] = (char)('0' + key % 10);
    }
    if (send(fd, out, (size_t)count * REQUEST_BYTES, 0) < 0) exit(1);
}

static long read_replies(int fd) {
    static unsigned char in[BUFFER_BYTES];
    ssize_t length = recv(fd, in, sizeof in, 0), at = 0;
    long packets = 0;
    for (; at < length; packets++) at += 4 + (in[at] | in[at + 1] << 8);
    if (length <= 0 || at != length || packets % PACKETS_PER_REPLY) exit(1);
    return packets / PACKETS_PER_REPLY;
}

int main(int argc, char **argv) {
    if (argc != 5) return 2;
    long connections = strtol(argv[2], NULL, 10), in_flight = strtol(argv[3], NULL, 10), replies = 0;
    unsigned seconds = (unsigned)strtol(argv[4], NULL, 10);
    int epoll = epoll_create1(0);
    for (long i = 0; i < connections; i++) {
        MYSQL *handle = mysql_init(NULL);
        if (!mysql_real_connect(handle, "localhost", "bench", "", NULL, 0, argv[1], 0)) return 1;
        int fd = mysql_get_socket(handle);
        epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}});
        ask(fd, in_flight);
    }
    signal(SIGALRM, stop);
    alarm(seconds);
    while (seconds && !stopping) {
        struct epoll_event events[EVENTS];
        for (int i = 0, ready = epoll_wait(epoll, events, EVENTS, -1); i < ready; i++) {
            long count = read_replies(events[i].data.fd);
            replies += count;
            ask(events[i].data.fd, count);
        }
    }
    printf("%ld\n", replies);
    return 0;
}
