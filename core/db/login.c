/* Logins block (name lookup, TLS, auth plugins), so they run on threads of their own. The pool grows
 * to the number of logins under way, and each result returns through its owner's mailbox. */
#include <stdlib.h>

#include "db/connection.h"

enum { MAX_LOGIN_THREADS = 1024, LOGIN_STACK_BYTES = 512 * 1024, ADDRESS_TEXTS = 8 };

static const struct engine *const engines[] = {&mysql_engine, &postgres_engine};

struct login {
    struct letter letter;
    struct login *next;
    struct loop *owner;
    ms_connection *connection;
    ms_address address;
    char *texts[ADDRESS_TEXTS]; /* our copies: the asking task may give up first */
    struct request outcome;
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t work;
    struct login *head, *tail;
    int threads, unfinished;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER, .work = PTHREAD_COND_INITIALIZER};

static void *serve_logins(void *unused) {
    (void)unused;
    for (;;) {
        pthread_mutex_lock(&pool.lock);
        while (!pool.head) pthread_cond_wait(&pool.work, &pool.lock);
        struct login *login = pool.head;
        pool.head = login->next;
        pthread_mutex_unlock(&pool.lock);

        int64_t started_ns = clock_ns();
        login->connection->engine->login(login->connection, &login->address, &login->outcome);
        login->connection->facts.login_s = ns_to_seconds(clock_ns() - started_ns);

        pthread_mutex_lock(&pool.lock);
        pool.unfinished--;
        pthread_mutex_unlock(&pool.lock);
        mailbox_post(login->owner, &login->letter);
    }
    return NULL;
}

static bool start_login_thread(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, LOGIN_STACK_BYTES);
    bool started = pthread_create(&thread, &attributes, serve_logins, NULL) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

static void submit(struct login *login) {
    pthread_mutex_lock(&pool.lock);
    if (pool.head)
        pool.tail->next = login;
    else
        pool.head = login;
    pool.tail = login;
    if (++pool.unfinished > pool.threads && pool.threads < MAX_LOGIN_THREADS) pool.threads += start_login_thread();
    if (pool.threads == 0) abort();
    pthread_mutex_unlock(&pool.lock);
    pthread_cond_signal(&pool.work);
}

static void finish_login(struct letter *letter) {
    struct login *login = (struct login *)letter;
    ms_connection *connection = login->connection;
    const ms_failure *failure = &login->outcome.failure;
    connection->logging_in = false;
    if (connection->abandoned) {
        connection_free(connection);
    } else if (!connection->broken) {
        if (login->outcome.failed)
            request_fail(connection_request(connection), MS_FAILURE_LOST, failure->code, failure->sqlstate,
                         failure->message);
        else
            connection->driver->attach(connection);
        connection_complete(connection);
    }
    for (int i = 0; i < ADDRESS_TEXTS; i++) free(login->texts[i]);
    buffer_free(&login->outcome.cells);
    free(login);
}

static const struct engine *find_engine(const char *name) {
    for (size_t i = 0; i < sizeof engines / sizeof(void *); i++)
        if (strcmp(engines[i]->name, name) == 0) return engines[i];
    abort();
}

ms_connection *ms_connect(const ms_address *address) {
    const struct engine *engine = find_engine(address->engine);
    ms_connection *connection = allocate_zeroed(engine->connection_size);
    connection->engine = engine;
    connection->pipelined = address->pipelined;
    connection->logging_in = true;

    ms_task *task = loop_running_task();
    request_reset(&task->request, REQUEST_LOGIN, MS_KEEP_NOTHING);
    task->state = TASK_WAITING;
    task->connection = connection;
    task_queue_push(&connection->waiting, task);

    struct login *login = allocate_zeroed(sizeof *login);
    *login = (struct login){
        .letter.deliver = finish_login, .owner = this_loop, .connection = connection, .address = *address};
    ms_address *copy = &login->address;
    const char **texts[ADDRESS_TEXTS] = {&copy->socket,   &copy->host,   &copy->user,     &copy->password,
                                         &copy->database, &copy->tls_ca, &copy->tls_cert, &copy->tls_key};
    for (int i = 0; i < ADDRESS_TEXTS; i++) *texts[i] = login->texts[i] = copy_text(*texts[i]);
    submit(login);
    return connection;
}
