-- What a workload sees: `local smack = require "moonsmack"`. docs/api.md is the reference.
local C = require "moonsmack.core"
local Connection = require "moonsmack.runtime.connection"
local address = require "moonsmack.runtime.address"
local context = require "moonsmack.runtime.context"
local dictionary = require "moonsmack.runtime.dictionary"
local metrics = require "moonsmack.runtime.metrics"
local request = require "moonsmack.runtime.request"
local scheduler = require "moonsmack.runtime.scheduler"
local script = require "moonsmack.runtime.script"

---@class smack
---@field args string[] what follows `--` on the command line
local smack = {
  args = context.job.args,
  random = require "moonsmack.runtime.random",
  dictionary = dictionary.new,
  counter = metrics.counter,
  timer = metrics.timer,
}

--- Opens a further connection: to the client's own server, with any changes given.
---@param changes? smack.Address
---@return smack.Connection
function smack.connect(changes)
  local client = scheduler.current().client
  local place = client and client.db.address or context.default_address()
  if changes and next(changes) then
    place = address.complete(address.overlay(place, address.read(changes)))
  end
  return Connection.new(place, client):open()
end

--- Pauses only this client.
---@param seconds number
function smack.sleep(seconds)
  if type(seconds) ~= "number" or seconds < 0 or seconds ~= seconds then
    script.misuse("sleep takes seconds, not %s", tostring(seconds))
  end
  local task, wake_at = scheduler.current(), C.ms_now() + seconds
  repeat
    scheduler.sleep_until(wake_at)
    if task.abandoned then
      request.throw { code = "timeout", sqlstate = "HYT00", message = task.abandoned, lost = false, conflict = false }
    end
  until C.ms_now() >= wake_at
end

--- Seconds on a clock that never steps back.
---@return number
function smack.now()
  return C.ms_now()
end

return smack
