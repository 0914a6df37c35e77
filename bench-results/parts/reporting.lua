local cli = require "tests.support.cli"
local measure = require "bench-results.measure"
local process = require "tests.support.process"
local units = require "moonsmack.support.units"

local PAGE = [[
# Reports

An HTML report on 1,000 runs at 200 points takes %s. The runs are copies of a real one of `update-select`,
%s KiB each.]]

return function()
  local folder = process.folder()
  local text = cli.run({ "run update-select --clients 8 --time 3s --json -" }).stdout
  for index = 1, 1000 do
    process.write(("%s/%d.json"):format(folder, index), (text:gsub('"clients": 8', '"clients": ' .. index % 200 + 1)))
  end
  local report = measure.usage(("%s report %s --html %s/report.html"):format(cli.PROGRAM, folder, folder))
  return PAGE:format(units.seconds(report.seconds), units.count(#text / 1024))
end
