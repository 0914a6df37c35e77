-- The statement that sysbench's oltp_point_select sends, with a random key.
local smack = require "moonsmack"

local SQL = "SELECT c FROM sbtest1 WHERE id=?"

return {
  options = { prepared = false, rows = 1000000 },
  client = function(db, opt)
    if opt.prepared then
      local statement = db:prepare(SQL)
      return function()
        statement:query(smack.random.int(1, opt.rows))
      end
    end
    return function()
      db:query(SQL, smack.random.int(1, opt.rows))
    end
  end,
}
