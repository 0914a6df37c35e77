local smack = require "moonsmack"

return {
  description = "Log in and out, to measure what a new connection costs",
  options = { query = { default = "", help = "a statement to send on each new connection" } },

  client = function(_, opt)
    return {
      connect = function()
        local db = smack.connect()
        if opt.query ~= "" then
          db:query(opt.query)
        end
        db:close()
      end,
    }
  end,
}
