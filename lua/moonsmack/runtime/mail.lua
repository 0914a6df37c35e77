-- Messages between the threads of a run, and from any of them to the supervisor.
local buffer = require "string.buffer"
local ffi = require "ffi"
local C = require "moonsmack.core"
local files = require "moonsmack.support.files"
local link = require "moonsmack.support.link"
local problem = require "moonsmack.support.problem"
local scheduler = require "moonsmack.runtime.scheduler"

local mail = { AGENT = 0, supervisor = -1 }

local length = ffi.new "size_t[1]"

---@param thread integer
---@param message Message
function mail.post(thread, message)
  local bytes = buffer.encode(message)
  C.ms_mail_post(thread, bytes, #bytes)
end

--- Waits for the next message. One task per thread may call it.
---@return Message
function mail.receive()
  local bytes = C.ms_mail_take(length)
  while bytes == nil do
    scheduler.suspend()
    bytes = C.ms_mail_take(length)
  end
  return buffer.decode(ffi.string(bytes, length[0])) --[[@as Message]]
end

--- Hands each message to the handler of its kind, for ever.
---@param handlers table<string, fun(message: Message)>
function mail.serve(handlers)
  while true do
    local message = mail.receive()
    handlers[message.kind](message)
  end
end

---@param message Message
function mail.report(message)
  link.send(mail.supervisor, message)
end

--- Fails the run. Only the first failure is shown.
---@param failure Problem
function mail.report_failure(failure)
  mail.report { kind = "failed", message = failure.message, status = failure.status }
end

--- Starts a thread that runs the module, and gives it the job as its first message.
---@param module string
---@param job Job
---@return integer thread
function mail.start_thread(module, job)
  local thread = C.ms_thread_start(module)
  if thread < 0 then
    problem.failed("cannot start another thread: %s; lower --threads, or raise ulimit -u and -n", files.cause())
  end
  mail.post(thread, { kind = "job", job = job, supervisor = mail.supervisor })
  return thread
end

--- What the module of such a thread returns.
---@param body fun(job: Job)
---@return function
function mail.thread_main(body)
  return function()
    scheduler.run(function()
      local first = mail.receive()
      mail.supervisor = first.supervisor
      body(first.job)
    end)
  end
end

return mail
