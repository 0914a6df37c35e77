-- Writes a reply's rows to a file, as the server spelled them.
local C = require "moonsmack.core"
local files = require "moonsmack.support.files"
local request = require "moonsmack.runtime.request"

--- Waits for the reply. A statement with no result set leaves the file alone.
---@param path string "-" for stdout
---@return integer rows
return function(path)
  local rows = request.count()
  local parts, offset, last = {}, 0, C.ms_reply_cells_length()
  local kind, text
  while offset < last do
    kind, text, offset = request.cell(offset)
    local starts_line = kind == C.MS_CELL_ROW or kind == C.MS_CELL_RESULT
    parts[#parts + 1] = not starts_line and (text or "NULL") .. "\t" or #parts > 0 and "\n" or nil
  end
  if #parts > 0 and path == "-" then
    io.stdout:write(table.concat(parts) .. "\n")
  elseif #parts > 0 then
    files.replace(path, table.concat(parts) .. "\n")
  end
  return rows
end
