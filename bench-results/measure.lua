-- Measures whole processes, the same way for every tool.
local cjson = require "cjson"
local C = require "moonsmack.core"
local cli = require "tests.support.cli"
local process = require "tests.support.process"
local units = require "moonsmack.support.units"

local measure = { SECONDS = 2, REPEATS = tonumber(os.getenv "REPEATS") or 5 }

function measure.machine()
  local model = process.read("/proc/cpuinfo"):match "model name%s*: ([^\n]+)" or "unknown"
  local virtual = process.read("/proc/cpuinfo"):find " hypervisor" and "a virtual machine" or "a machine"
  local system = process.read("/etc/os-release"):match 'PRETTY_NAME="(.-)"'
  return ("%s with %d cores (%s), %s"):format(virtual, C.ms_usable_cores(), model, system)
end

-- Runs a command line. Returns its CPU seconds, peak resident KiB and output.
function measure.usage(line)
  local path = process.folder() .. "/usage"
  local ended = cli.start({ program = "/usr/bin/time", { "-o", path, "-f", "%U %S %M" }, line }):wait(300)
  cli.expect(ended, 0)
  local user, system, kib = process.read(path):match "(%S+) (%S+) (%S+)\n$"
  return { cpu_s = user + system, kib = tonumber(kib), output = ended.stdout, seconds = ended.seconds }
end

function measure.median(values)
  local sorted = { unpack(values) }
  table.sort(sorted)
  return (sorted[math.floor((#sorted + 1) / 2)] + sorted[math.ceil((#sorted + 1) / 2)]) / 2
end

-- A contender is a command that runs for the set time, one that only starts up, and a way to read the
-- work done from its output.
function measure.moonsmack(flags, unit)
  local line = cli.PROGRAM .. " run --quiet --json - " .. flags
  return {
    full = line .. " --time " .. measure.SECONDS,
    idle = line .. " --rounds 0",
    count = function(output)
      return cjson.decode(output).total[unit or "queries"]
    end,
  }
end

function measure.sysbench(flags, unit, program)
  local line = (program or "sysbench") .. " " .. flags
  return {
    full = line .. " --time=" .. measure.SECONDS .. " run",
    idle = line .. " --events=1 run",
    count = function(output)
      return tonumber(output:match((unit or "queries") .. ":%s+(%d+)"))
    end,
  }
end

function measure.bare(socket, connections, in_flight)
  local line = ("%s/bare_client %s %d %d "):format(process.BUILD, socket, connections, in_flight)
  return { full = line .. measure.SECONDS, idle = line .. 0, count = tonumber }
end

-- Runs the contenders in turn, several times over. Returns, for each, the medians of its CPU µs per
-- unit of work, less start-up, and of its work per second, and each repeat's cost.
function measure.race(contenders, prefix)
  local results = {}
  for _ = 1, measure.REPEATS do
    for name, contender in pairs(contenders) do
      local idle, full =
        measure.usage((prefix or "") .. contender.idle), measure.usage((prefix or "") .. contender.full)
      local count = contender.count(full.output)
      results[name] = results[name] or { costs = {}, rates = {} }
      table.insert(results[name].costs, (full.cpu_s - idle.cpu_s) * 1e6 / count)
      table.insert(results[name].rates, count / measure.SECONDS)
    end
  end
  for _, result in pairs(results) do
    result.cost, result.rate = measure.median(result.costs), measure.median(result.rates)
  end
  return results
end

-- The median of the ratios within each repeat, and their range.
function measure.ratio(above, below)
  local ratios = {}
  for index, cost in ipairs(above.costs) do
    ratios[index] = cost / below.costs[index]
  end
  local low, high = math.min(unpack(ratios)), math.max(unpack(ratios))
  return ("%s× (%s to %s)"):format(units.figure(measure.median(ratios)), units.figure(low), units.figure(high))
end

-- The sink on the last core, and the prefix that keeps a client on the first.
function measure.pinned_sink()
  local sink = cli.sink()
  process.check { "taskset", "-pc", C.ms_usable_cores() - 1, sink.pid }
  return sink, "taskset -c 0 "
end

function measure.table(rows)
  local lines = {}
  for index, row in ipairs(rows) do
    lines[#lines + 1] = "| " .. table.concat(row, " | ") .. " |"
    lines[#lines + 1] = index == 1 and ("|---"):rep(#row) .. "|" or nil
  end
  return table.concat(lines, "\n")
end

measure.POINT_SELECT = "bench-results/workloads/point-select.lua"
measure.SYSBENCH_POINT_SELECT = "oltp_point_select --table-size=1000000 --rand-type=uniform"

return measure
