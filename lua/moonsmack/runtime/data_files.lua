-- Finds the data files that a workload names.
local context = require "moonsmack.runtime.context"
local files = require "moonsmack.support.files"

local data_files = {}

--- Relative names are under --data-dir if that is given, and otherwise beside the workload.
---@param name string
---@return string
function data_files.find(name)
  return files.join(context.job.data_dir or context.job.file.folder or ".", name)
end

return data_files
