-- moonsmack report
local csv = require "moonsmack.results.csv"
local files = require "moonsmack.support.files"
local html = require "moonsmack.results.html"
local json = require "moonsmack.results.json"
local markdown = require "moonsmack.results.markdown"
local problem = require "moonsmack.support.problem"
local record = require "moonsmack.results.record"
local sections = require "moonsmack.results.sections"
local store = require "moonsmack.results.store"
local summary = require "moonsmack.results.summary"
local terminal = require "moonsmack.results.terminal"

local report = {}

---@param parser any
function report.declare(parser)
  parser:argument("path", "A result file, or a folder of them."):argname "PATH"
  parser:option("--html", "Write one HTML file that needs no network."):argname "FILE"
  parser
    :option("--format", "What to print (default: text, unless --html is given).")
    :choices { "text", "markdown", "csv", "json", "html" }
end

--- A function for each format.
---@param records Record[]
---@param is_single boolean
---@return table<string, fun(): string>
local function renderers(records, is_single)
  local result, grouped = summary.of(records)
  local run = records[1]
  local content = is_single and sections.of_run(run) or sections.of_summary(result)
  content[#content + 1] = is_single and sections.doubts(run) or nil
  return {
    text = function()
      return terminal.sections(content)
    end,
    markdown = function()
      return markdown.sections(content) .. "\n" .. markdown.sections { sections.set_up(records) }
    end,
    csv = function()
      return is_single and csv.of_run(run) or csv.of_summary(result)
    end,
    json = function()
      return is_single and record.to_json(run) or json.encode(result, summary.SCHEMA)
    end,
    html = function()
      return is_single and html.of_run(run) or html.of_summary(result, grouped, records)
    end,
  }
end

---@param arguments table
---@return integer
function report.main(arguments)
  if arguments.html and files.real(arguments.html) == files.real(arguments.path) then
    problem.usage("%s holds the results; give --html another name", arguments.html)
  elseif arguments.html then
    files.check_writable(arguments.html)
  end
  local render = renderers(store.read(arguments.path))
  if arguments.html then
    files.replace(arguments.html, render.html())
  end
  if arguments.format or not arguments.html then
    io.stdout:write(render[arguments.format or "text"]())
  end
  return problem.OK
end

return report
