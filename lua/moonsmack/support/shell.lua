-- Other programs: finding them, and passing them text that stays text.
local files = require "moonsmack.support.files"

local shell = {}

---@param word string
---@return string
function shell.quote(word)
  return word:find "^[%w_@%%+=:,./-]+$" and word or "'" .. word:gsub("'", "'\\''") .. "'"
end

--- Looks along PATH, and then in `more`.
---@param name string
---@param more? string[]
---@return string?
function shell.find(name, more)
  local folders = (os.getenv "PATH" or "") .. ":" .. table.concat(more or {}, ":")
  for folder in folders:gmatch "[^:]+" do
    if files.exists(files.join(folder, name)) then
      return files.join(folder, name)
    end
  end
end

return shell
