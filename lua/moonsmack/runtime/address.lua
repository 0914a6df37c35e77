-- Decides where each connection goes, from what the workload and the command line say.
local maps = require "moonsmack.support.maps"
local problem = require "moonsmack.support.problem"
local settings = require "moonsmack.runtime.settings"
local shape = require "moonsmack.runtime.shape"

---@class smack.Address
---@field engine? "mysql"|"postgres"
---@field host? string
---@field port? integer
---@field socket? string
---@field transport? "socket"|"tcp"
---@field user? string
---@field password? string
---@field database? string
---@field tls? "off"|"required"|"verify"
---@field tls_ca? string
---@field tls_cert? string
---@field tls_key? string
---@field compress? boolean
---@field multi_statements? boolean lets one MySQL query hold several statements

--- What the command line says. Later layers win.
---@class Where
---@field defaults? smack.Address from --defaults-file
---@field target? smack.Address from --target, or the sandbox once it runs
---@field flags smack.Address
---@field sandbox? "mysql"|"postgres" the target is a sandbox of this engine

local address = {}

---@type table<string, Reader>
address.readers = {
  engine = settings.choice("mysql", "postgres"),
  port = settings.whole(1, 65535),
  transport = settings.choice("socket", "tcp"),
  tls = settings.choice("off", "required", "verify"),
}

--- What MySQL's own tools mean by their values of ssl-mode.
address.TLS_BY_MYSQL_MODE =
  { disabled = "off", required = "required", verify_ca = "verify", verify_identity = "verify" }

--- Where Debian's servers listen. Only ports of other tools' files go there unasked.
address.USUAL_SOCKETS = { mysql = "/run/mysqld/mysqld.sock", postgres = "/var/run/postgresql" }

local FIELDS = {
  engine = "string",
  host = "string",
  port = "number|string",
  socket = "string",
  transport = "string",
  user = "string",
  password = "string",
  database = "string",
  tls = "string",
  tls_ca = "string",
  tls_cert = "string",
  tls_key = "string",
  compress = "boolean",
  multi_statements = "boolean",
}

--- A checked copy of an address that a script gave.
---@param given any
---@return smack.Address
function address.read(given)
  shape.check(given, "a connection", FIELDS, "connection")
  local read = maps.merged(given)
  for name, reader in pairs(address.readers) do
    if given[name] then
      local value, expected = reader(given[name])
      read[name] = value or shape.refuse(name, '"%s" must be %s, not "%s"', name, expected, given[name])
    end
  end
  return read
end

---@param place smack.Address?
---@return boolean
function address.names_server(place)
  return place ~= nil and (place.host or place.socket) ~= nil
end

--- Lays one address over another. A layer that names a server replaces the whole place; the earlier
--- transport then survives only as the choice between a host and a socket.
---@param base smack.Address
---@param layer smack.Address?
---@return smack.Address
function address.overlay(base, layer)
  local result = maps.merged(base, layer)
  if layer and address.names_server(layer) then
    result.host, result.port, result.socket = layer.host, layer.port, layer.socket
    result.transport = layer.transport or (layer.host and layer.socket and base.transport) or nil
  end
  return result
end

--- Settles the transport and TLS, or says why they cannot be settled.
---@param place smack.Address
---@return smack.Address
function address.complete(place)
  if place.host and place.socket and not place.transport then
    problem.usage "both a host and a socket are given; choose with --transport socket or --transport tcp"
  end
  place.transport = place.transport or place.socket and "socket" or "tcp"
  local needed = place.transport == "tcp" and "host" or "socket"
  if not place[needed] then
    problem.usage("the transport is %s, but no %s is given; add --%s", place.transport, needed, needed)
  end
  place.engine = place.engine or "mysql"
  place.tls = place.tls or place.tls_ca and "verify" or place.tls_cert and "required" or "off"
  return place
end

--- Nil if nobody has named a server yet.
---@param from_workload smack.Address
---@param where Where
---@return smack.Address?
function address.resolve(from_workload, where)
  local place = maps.merged(from_workload)
  if where.target then
    place.user, place.password, place.database = nil, nil, nil
  end
  place = address.overlay(address.overlay(place, where.defaults), where.target)
  place = address.overlay(place, where.flags)
  if not address.names_server(place) or where.sandbox and not where.target then
    return nil
  end
  if place.host and place.socket then
    place.transport = place.transport or from_workload.transport or where.sandbox and "socket" or nil
  end
  return address.complete(place)
end

--- The place that a connection goes to, for messages.
---@param place smack.Address
---@return string
function address.describe(place)
  if place.transport == "socket" then
    return place.socket --[[@as string]]
  end
  local host = place.host:find ":" and "[" .. place.host .. "]" or place.host --[[@as string]]
  return host .. (place.port and ":" .. place.port or "")
end

return address
