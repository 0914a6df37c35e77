-- The SQL and advice that differ between engines. Nothing else in the runtime asks which one it has.

---@class Dialect
---@field quote fun(name: string): string one identifier
---@field read_comment fun(db: smack.Connection, schema: string?, name: string): string? nil: no such table
---@field comment_statement string a format for the table and the escaped comment
---@field has_default_database? boolean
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

dialects.mysql = {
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
    return MYSQL_REMEDIES[failure.code] or failure.message:find "%(24%)" and FILE_LIMIT or ""
  end,
}

return dialects
