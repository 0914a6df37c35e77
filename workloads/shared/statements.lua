-- Lets a workload switch between prepared and text statements with an option.

local Text = {}
Text.__index = Text

function Text:query(...)
  return self.db:query(self.sql, ...)
end

function Text:rows(...)
  return self.db:rows(self.sql, ...)
end

function Text:value(...)
  return self.db:value(self.sql, ...)
end

-- Turns a table of SQL texts into a table of statements. `name` replaces each %s in them.
return function(db, prepared, texts, name)
  local statements = {}
  for key, text in pairs(texts) do
    local sql = name and text:format(name) or text
    statements[key] = prepared and db:prepare(sql) or setmetatable({ db = db, sql = sql }, Text)
  end
  return statements
end
