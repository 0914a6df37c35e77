-- The SQL and advice that differ between engines. Nothing else in the runtime asks which one it has.
local strings = require "moonsmack.support.strings"

---@class Dialect
---@field quote fun(name: string): string one identifier
---@field read_comment fun(db: smack.Connection, schema: string?, name: string): string? nil: no such table
---@field comment_statement string a format for the table and the escaped comment
---@field has_default_database? boolean
---@field guesses_bytes? boolean a string that is not UTF-8 is sent as binary, whatever its column
---@field batch_bytes integer of rows in one bulk request
---@field read_counters fun(db: smack.Connection, is_last: boolean): table<string, number> those that only grow
---@field find_process fun(db: smack.Connection, is_local: boolean, read: fun(path: string): string): integer?
---@field ambient_password fun(): string?
---@field login_remedy fun(failure: smack.Error): string

---@type table<string, Dialect>
local dialects = {}

local FILE_LIMIT = "; raise the limit on open files (ulimit -n), or lower --clients"

local MYSQL_REMEDIES = {
  [1040] = "; raise the server's max_connections, or lower --clients",
  [1203] = "; raise the server's max_user_connections, or lower --clients",
  [1226] = "; raise the account's limits, or lower --clients",
  [1135] = "; the server cannot start more threads, so lower --clients",
  [1045] = "; check --user and the password (-p asks for it)",
  [1049] = "; create that database, or name another with --database",
}

local MYSQL_COUNTERS = strings.words [[^Com_ ^Questions$ ^Bytes_ ^Connections$ ^Aborted_ ^Slow_queries$ ^Handler_
  ^Created_tmp ^Select_ ^Sort_ ^Threads_created$ ^Innodb_rows_ ^Innodb_buffer_pool_read ^Innodb_row_lock_waits$
  ^Innodb_row_lock_time$ ^Innodb_deadlocks$ ^Innodb_data_fsyncs$ ^Innodb_data_read ^Innodb_data_writ
  ^Innodb_log_w ^Innodb_os_log_written$]]

--- For what libmariadb passes on from OpenSSL.
local TLS_REMEDIES = {
  ["self%-signed certificate"] = "; name its authority with --tls-ca",
  ["unable to get local issuer"] = "; name its authority with --tls-ca",
  ["Validation of SSL server certificate failed"] = "; the certificate does not name this host",
  ["TLS/SSL error: unsupported"] = "; does --tls-cert lack its --tls-key?",
  ["no certificate or crl found"] = "; the file of --tls-ca is not a PEM certificate",
}

---@param message string
---@return string
local function tls_remedy(message)
  for pattern, remedy in pairs(TLS_REMEDIES) do
    if message:find(pattern) then
      return remedy
    end
  end
  return ""
end

dialects.mysql = {
  batch_bytes = 48 * 1024, -- many middling statements parse faster than a few huge ones
  read_counters = function(db)
    local counters = {}
    for _, row in ipairs(db:rows "SHOW GLOBAL STATUS") do
      for _, pattern in ipairs(MYSQL_COUNTERS) do
        if row[1]:find(pattern) then
          counters[row[1]] = tonumber(row[2])
        end
      end
    end
    return counters
  end,
  find_process = function(db, _, read)
    local variables = {}
    for _, row in ipairs(db:rows "SHOW VARIABLES WHERE Variable_name IN ('hostname', 'pid_file')") do
      variables[row[1]] = row[2]
    end
    local is_here = variables.hostname == read("/proc/sys/kernel/hostname"):match "[^\n]*"
    local path = is_here and variables.pid_file:find "%.pid$" and variables.pid_file
    local pid = path and read(path):match "^%d+"
    return pid and read("/proc/" .. pid .. "/comm"):find "^m[ay][rs]" and tonumber(pid) or nil -- mariadbd or mysqld
  end,
  quote = function(name)
    return "`" .. name:gsub("`", "``") .. "`"
  end,
  read_comment = function(db, schema, name)
    local from = schema and " FROM " .. dialects.mysql.quote(schema) or ""
    local row = db:rows("SHOW TABLE STATUS" .. from .. " LIKE ?", (name:gsub("[\\_%%]", "\\%0")))[1]
    return row and (row.Comment or "")
  end,
  comment_statement = "ALTER TABLE %s COMMENT = '%s'",
  ambient_password = function()
    return os.getenv "MYSQL_PWD"
  end,
  login_remedy = function(failure)
    return MYSQL_REMEDIES[failure.code] or failure.message:find "%(24%)" and FILE_LIMIT or tls_remedy(failure.message)
  end,
}

local POSTGRES_COUNTERS = [[SELECT xact_commit, xact_rollback, blks_read, blks_hit, tup_returned, tup_fetched,
  tup_inserted, tup_updated, tup_deleted, conflicts, temp_files, temp_bytes, deadlocks
  FROM pg_stat_database WHERE datname = current_database()]]

dialects.postgres = {
  has_default_database = true,
  guesses_bytes = true,
  batch_bytes = 1024 * 1024, -- each COPY costs two round trips
  -- A plain name is folded to lower case, as it was in the CREATE statement.
  quote = function(name)
    return '"' .. (name:find "^[%a_][%w_]*$" and name:lower() or name):gsub('"', '""') .. '"'
  end,
  read_comment = function(db, schema, name)
    local quote = dialects.postgres.quote
    local sql = "SELECT COALESCE(obj_description(oid, 'pg_class'), '') FROM pg_class WHERE oid = to_regclass(?)"
    return db:value(sql, (schema and quote(schema) .. "." or "") .. quote(name))
  end,
  comment_statement = "COMMENT ON TABLE %s IS '%s'",
  read_counters = function(db, is_last)
    if is_last then
      db:query "SELECT pg_sleep(0.05)" -- a backend hands in its counts as it exits
    end
    local row, counters = db:rows(POSTGRES_COUNTERS)[1], {}
    for name in POSTGRES_COUNTERS:match("SELECT(.-)FROM"):gmatch "[%w_]+" do
      counters[name] = tonumber(row[name])
    end
    return counters
  end,
  find_process = function(db, is_local, read)
    local backend = is_local and read(("/proc/%d/stat"):format(db:value "SELECT pg_backend_pid()"))
    return backend and tonumber(backend:match "^%d+ %(postgres%) %S (%d+)" or "") or nil
  end,
  ambient_password = function() end, -- libpq looks in PGPASSWORD and .pgpass
  login_remedy = function(failure)
    local is_full = failure.message:find "too many clients" or failure.message:find "connection slots"
    return is_full and MYSQL_REMEDIES[1040] or failure.message:find "Too many open files" and FILE_LIMIT or ""
  end,
}

return dialects
