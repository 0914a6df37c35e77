-- The program when it is called as super-smack: the original's flags, and its report.
local Progress = require "moonsmack.cli.progress"
local Supervisor = require "moonsmack.supervisor"
local argparse = require "argparse"
local classic = require "moonsmack.results.classic"
local files = require "moonsmack.support.files"
local job_options = require "moonsmack.cli.job_options"
local maps = require "moonsmack.support.maps"
local problem = require "moonsmack.support.problem"
local run = require "moonsmack.cli.run"
local smack = require "moonsmack.smack"
local workload_file = require "moonsmack.cli.workload_file"

local super_smack = {}

local ENGINES = { mysql = "mysql", pg = "postgres" }

--- moonsmack's own options work too, by their long names.
---@return any
local function build_parser()
  local parser = argparse("super-smack", "Runs a Super Smack file with moonsmack."):help_max_width(100)
  parser:usage "Usage: super-smack [-d mysql|pg] [-D DIR] [options] [FILE [ARG...]]"
  parser:argument("words", "The file (default: stdin), and then its arguments."):args "*"
  parser:option("-d --db-type", "The engine.", "mysql"):choices(maps.keys(ENGINES))
  parser:option("-D --datadir", "Where data files are.")
  local long_only = {}
  for _, rows in ipairs { job_options.WHERE, job_options.LOAD, job_options.WORKLOAD } do
    for _, row in ipairs(rows) do
      long_only[#long_only + 1] = maps.merged(row, { row[1]:match "%S+$" })
    end
  end
  job_options.declare_group(parser, "As for moonsmack run", long_only)
  parser:option("--json", "Write the result record here too.")
  return parser
end

---@param words string[]
---@return integer
function super_smack.main_raw(words)
  local from_shebang = (words[1] or ""):find "^%-.*%s" and table.remove(words, 1) or "" -- its options are one word
  for word in from_shebang:reverse():gmatch "%S+" do
    table.insert(words, 1, word:reverse())
  end
  local parsed, arguments = build_parser():pparse(words)
  if not parsed then
    problem.usage("%s\nSee: super-smack --help", arguments)
  elseif arguments.json then
    files.check_writable(arguments.json)
  end
  local name = table.remove(arguments.words, 1)
  local text = name and files.read(name, smack.LIMIT_MIB) or files.read_open(io.stdin, "stdin", smack.LIMIT_MIB)
  arguments.rest, arguments.data_dir = arguments.words, arguments.data_dir or arguments.datadir
  local job = job_options.job(arguments, workload_file.port(name or "stdin", text, ENGINES[arguments.db_type]))

  local progress, printed = Progress.new(false), {}
  progress.live_only = true
  progress.phase_ended = function(_, message)
    progress:clear()
    printed[message.phase] = io.stdout:write(classic.render(message.result))
  end
  return Supervisor.with(progress, arguments, function(supervisor)
    local result, status = supervisor:run(supervisor:check(job))
    return run.deliver(result, status, arguments.json, progress, function()
      local rest = {}
      for id, phase in ipairs(result.phases) do
        rest[#rest + 1] = not printed[id] and phase.duration_s and classic.render(phase) or nil
      end
      return table.concat(rest)
    end)
  end)
end

return super_smack
