local logins = require "shared.logins"

return {
  description = "Look a login up by its primary key",
  options = logins.options,
  tables = logins.tables,

  client = function(db, opt)
    local names = logins.names(opt)
    return {
      select = function()
        db:query("SELECT * FROM login WHERE name = ?", names:next())
      end,
    }
  end,
}
