-- The parts of the record that say what a run used: `client`, `network`, `hosts` and the server's share.
local hosts = require "moonsmack.results.hosts"
local maps = require "moonsmack.support.maps"
local tally = require "moonsmack.results.tally"
local verdict = require "moonsmack.results.verdict"

local resources = {}

---@param amount number?
---@param count number
---@return number?
local function per(amount, count)
  return amount and count > 0 and amount / count or nil
end

---@param usages Usage[]
---@param total Figures
---@return table
function resources.client(usages, total)
  local client = { paused_s = 0, loop_delay_us = total.loop_delay_us, workers = {} }
  for _, usage in ipairs(usages) do
    client.cpu_s = (client.cpu_s or 0) + usage.cpu_s
    client.paused_s = math.max(client.paused_s, usage.paused_s or 0)
    for _, worker in ipairs(usage.workers) do
      local busy, script = math.min(worker.cpu_s / usage.wall_s, 1), math.min(worker.script_s / usage.wall_s, 1)
      table.insert(
        client.workers,
        { busy = busy, script = script, waiting = math.min(worker.waiting_s / usage.wall_s, 1) }
      )
      client.busy = math.max(client.busy or 0, busy)
      client.script_s, client.waiting_s =
        (client.script_s or 0) + worker.script_s, (client.waiting_s or 0) + worker.waiting_s
    end
  end
  client.cpu_us_per_query = per(client.cpu_s and client.cpu_s * 1e6, total.queries)
  return client
end

--- With clients on both transports there is no telling which queries the packets carried.
---@param usages Usage[]
---@param server table what the monitor saw
---@param result Record
---@return table
local function network_of(usages, server, result)
  local sum = {}
  for _, usage in ipairs(usages) do
    maps.add_change(sum, {}, usage.traffic or {})
  end
  if not sum.packets_sent then
    return {}
  end
  local packets, bytes = sum.packets_sent + sum.packets_received, sum.bytes_sent + sum.bytes_received
  local queries = result.server.transport == "tcp" and result.total.queries or 0
  return {
    packets = packets,
    packets_per_query = per(packets, queries),
    bytes_per_query = per(bytes, queries),
    bytes_per_packet = per(bytes, packets),
    sent_bytes_per_packet = per(sum.bytes_sent, sum.packets_sent),
    received_bytes_per_packet = per(sum.bytes_received, sum.packets_received),
    headers_counted = false,
    retransmits = sum.retransmits,
    idle_rtt_us = server.idle_rtt_s and server.idle_rtt_s * 1e6,
    loaded_rtt_us = server.loaded_rtt_s and server.loaded_rtt_s * 1e6,
  }
end

--- One rank's own share of the run, and its verdict by the same rules.
---@param host table changed
---@param final Message
---@param result Record
---@param own Figures
local function judge_rank(host, final, result, own)
  local part = maps.merged(result, { total = own, client = resources.client({ final.usage }, own), hosts = { host } })
  part.config =
    maps.merged(result.config, { clients = math.ceil((result.config.clients - host.rank) / result.config.ranks) })
  part.network = network_of({ final.usage }, final.server, part)
  part.hosts[2] = result.hosts[#result.hosts].role == "server" and result.hosts[#result.hosts] or nil
  host.ok, host.per_s, host.busy, host.verdict = own.ok, own.per_s, part.client.busy, verdict.of(part)
end

---@param result Record changed
---@param run Conductor
function resources.add_to(result, run)
  local usages, first = {}, run.finals[0] or {}
  local queries_per_s = result.total.queries > 0 and per(result.total.queries, result.duration_s or 0) or nil
  result.hosts = {}
  for _, rank in ipairs(maps.keys(run.finals)) do
    local final = run.finals[rank]
    local usage = final.usage
    if usage and usage.wall_s then
      local own = per((run.ledger.by_rank[rank] or {}).queries, result.duration_s or 0)
      local host =
        hosts.entry(final.server.is_local and "both" or "client", final.host, usage.host, own ~= 0 and own or nil)
      host.rank = rank
      host.client_cpu = host.cores and usage.cpu_s / usage.wall_s / host.cores
      host.server_cpu = host.cores and usage.server_cpu_s and usage.server_cpu_s / usage.wall_s / host.cores
      usages[#usages + 1], result.hosts[#result.hosts + 1] = usage, host
    end
  end
  if run.remote and run.remote.change then
    table.insert(result.hosts, hosts.entry("server", run.remote.name or "?", run.remote.change, queries_per_s))
  end
  for _, host in ipairs(result.config.ranks > 1 and result.hosts or {}) do
    if host.rank then
      judge_rank(
        host,
        run.finals[host.rank],
        result,
        tally.figures(run.ledger.by_rank[host.rank] or {}, result.duration_s)
      )
    end
  end
  result.client, result.network = resources.client(usages, result.total), network_of(usages, first.server or {}, result)
  result.client.sleep_s = (run.ledger.sections.waits.sleep or {}).amount or 0
  local server_cpu_s = first.usage and first.usage.server_cpu_s
  result.server.cpu_s = server_cpu_s ~= 0 and server_cpu_s or nil -- less than one tick cannot be measured
  result.server.cpu_us_per_query = per(result.server.cpu_s and result.server.cpu_s * 1e6, result.total.queries)
  for name, change in pairs(first.server and first.server.status or {}) do
    result.server.status = result.server.status or {}
    result.server.status[name] = change > 0 and change or nil
  end
end

return resources
