local measure = require "bench-results.measure"
local units = require "moonsmack.support.units"

local PAGE = [[
# Client CPU per query

Microseconds of whole-process CPU for one point select with a random key, less start-up. The server is
`tests/tools/sink.c`, which does no work. Client and server have a core each. Figures are medians of %d
interleaved runs of %d s, and ratios are taken within each repeat, with their range.

The floor is `bare_client.c`: the same bytes and system calls, with no script, clock or statistics.
sysbench cannot pipeline, so a pipelined row stands beside its unpipelined cost.

%s]]

local CASES = {
  { "1 connection", clients = 1, floor = true },
  { "64 connections", clients = 64, floor = true },
  { "1,000 connections", clients = 1000, floor = true },
  { "64 connections, pipelined 16 deep", clients = 64, pipeline = 16, floor = true },
  { "64 connections, TCP", clients = 64, tcp = true },
  { "64 connections, prepared", clients = 64, prepared = true },
  { "64 connections, `--wire library`", clients = 64, more = "--wire library" },
}

return function()
  local sink, pinned = measure.pinned_sink()
  local rows = { { "Case", "moonsmack", "sysbench", "Floor", "sysbench ÷ moonsmack", "moonsmack ÷ floor" } }
  for _, case in ipairs(CASES) do
    local ours = ("%s --threads 1 --clients %d --pipeline %d --set prepared=%s %s %s"):format(
      measure.POINT_SELECT,
      case.clients,
      case.pipeline or 1,
      case.prepared or false,
      case.more or "",
      case.tcp and "--host 127.0.0.1 --port " .. sink.port or sink.flags
    )
    local theirs = ("%s --threads=%d --db-ps-mode=%s %s"):format(
      measure.SYSBENCH_POINT_SELECT,
      case.clients,
      case.prepared and "auto" or "disable",
      case.tcp and "--mysql-host=127.0.0.1 --mysql-port=" .. sink.port or "--mysql-socket=" .. sink.socket
    )
    local floor = case.floor and measure.bare(sink.socket, case.clients, case.pipeline or 1) or nil
    local result =
      measure.race({ ours = measure.moonsmack(ours), theirs = measure.sysbench(theirs), floor = floor }, pinned)
    rows[#rows + 1] = {
      case[1],
      units.figure(result.ours.cost),
      units.figure(result.theirs.cost),
      units.figure(floor and result.floor.cost),
      measure.ratio(result.theirs, result.ours),
      floor and measure.ratio(result.ours, result.floor) or "-",
    }
  end
  sink.stop()
  return PAGE:format(measure.REPEATS, measure.SECONDS, measure.table(rows))
end
