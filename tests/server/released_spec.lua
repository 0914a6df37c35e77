-- What was written for, or by, a released version keeps working.
local cjson = require "cjson"
local Server = require "tests.support.server"
local cli = require "tests.support.cli"
local process = require "tests.support.process"

describe("from version 1.0.0", function()
  it("a workload still runs", function()
    local result = cli.record { "tests/fixtures/workload-1.lua", Server.shared().both, "--set mode=b -- 3" }
    assert.same(
      { 52, 36, 12, "mixed" },
      { result.total.ok, result.counters.moves, result.timers.moving.count, result.server.transport }
    )
  end)

  it("a result still opens, whole #mariadb", function()
    local path, page = "tests/fixtures/result-1.json", process.folder() .. "/report.html"
    local function assert_holds(whole, part)
      for key, value in pairs(part) do
        if type(value) == "table" then
          assert_holds(whole[key], value)
        else
          assert.equal(value, whole[key], key)
        end
      end
    end
    assert_holds(
      cjson.decode(cli.expect(cli.run { "report", path, "--format json --html", page }, 0).stdout),
      cli.json(path)
    )
    cli.expect(cli.run { "report", path }, 0, "move", "Counter", "Threshold")
    cli.expect(cli.run { "compare", path, path }, 0, "too few runs")
  end)
end)
