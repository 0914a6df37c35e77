-- For people who write no Lua: moonsmack run sql --set file=queries.sql
local smack = require "moonsmack"
local read = require "shared.sql_file"

local operations, set_up

local function load_file(opt)
  if not operations then
    operations, set_up = read(opt.file or smack.refuse "the sql workload needs --set file=QUERIES.sql")
  end
end

local values = {}

local function send(db, statement)
  local draws = statement.draws
  for index = 1, #draws do
    values[index] = draws[index]()
  end
  db:query(statement.sql, unpack(values, 1, #draws))
end

-- Throws a server's error again, with the statement's place in the user's file.
local function blame(statement, failure)
  if type(failure) == "table" and failure.sqlstate then
    failure.where = statement.where
  end
  error(failure, 0)
end

return {
  description = "Weighted statements from a plain SQL file, with random and dictionary placeholders",
  options = { file = { help = "the statements" } },

  main = function(control, opt)
    load_file(opt)
    if #set_up > 0 then
      local db = control:connect()
      for _, statement in ipairs(set_up) do
        local ok, failure = pcall(send, db, statement)
        if not ok then
          blame(statement, failure)
        end
      end
      db:close()
    end
    control:start("clients"):wait()
  end,

  client = function(db, opt)
    load_file(opt)
    local runs, current = {}, nil
    for name, operation in pairs(operations) do
      runs[name] = { weight = operation.weight }
      runs[name].run = function()
        for index = 1, #operation do
          current = operation[index]
          send(db, current)
        end
      end
    end
    return runs, {
      recover = function(failure)
        blame(current, failure)
      end,
    }
  end,
}
