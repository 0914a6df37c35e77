-- Runs the parts of the benchmark that are named, or all, and rewrites the page of each.
local files = require "moonsmack.support.files"
local measure = require "bench-results.measure"
local process = require "tests.support.process"

return function(argv)
  local parts = { unpack(argv) }
  for index, name in ipairs(#parts == 0 and files.list "bench-results/parts" or {}) do
    parts[index] = name:gsub("%.lua$", "")
  end
  local ok, failure = xpcall(function()
    for _, name in ipairs(parts) do
      io.stderr:write("Measuring ", name, "\n")
      local page = require("bench-results.parts." .. name)()
      page = ("%s\n\nMade by `make bench BENCH=%s` on %s.\n"):format(page, name, measure.machine())
      files.replace(("bench-results/%s.md"):format(name), page)
      print(page)
    end
  end, debug.traceback)
  process.clean_up()
  io.stderr:write(ok and "" or tostring(failure) .. "\n")
  return ok and 0 or 1
end
