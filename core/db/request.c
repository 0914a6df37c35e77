#include "db/request.h"

#include <stdio.h>

void cells_append(struct buffer *cells, int kind, const void *bytes, size_t length) {
    buffer_append(cells, &(ms_cell){(uint32_t)kind, (uint32_t)length}, sizeof(ms_cell));
    buffer_append(cells, bytes, length);
    buffer_append(cells, "\0\0\0", -length % 4);
}

void request_keep_row(struct request *request) {
    request->kept_a_row = true;
    cells_append(&request->cells, MS_CELL_ROW, NULL, 0);
}

void request_fail(struct request *request, int kind, int code, const char *sqlstate, const char *message) {
    request->failed = true;
    request->cells.length = 0;
    buffer_append(&request->cells, message, strlen(message));
    request->failure = (ms_failure){.kind = kind, .code = code, .message = buffer_text(&request->cells)};
    snprintf(request->failure.sqlstate, sizeof request->failure.sqlstate, "%s", sqlstate);
}
