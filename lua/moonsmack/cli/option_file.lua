-- Reads the client's settings from a MySQL option file. We read it ourselves, because the transport
-- must be known before any connection is made.
local address = require "moonsmack.runtime.address"
local files = require "moonsmack.support.files"
local maps = require "moonsmack.support.maps"
local names = require "moonsmack.support.names"
local problem = require "moonsmack.support.problem"
local units = require "moonsmack.support.units"

local option_file = {}

local GROUPS = maps.set { "client", "client-server", "client-mariadb", "moonsmack" }
local KEYS = { ssl_ca = "tls_ca", ssl_cert = "tls_cert", ssl_key = "tls_key", protocol = "transport" }
for _, name in ipairs { "host", "port", "socket", "user", "password", "database" } do
  KEYS[name] = name
end
local ESCAPES = { n = "\n", t = "\t", r = "\r", b = "\b", s = " ", ["\\"] = "\\", ['"'] = '"', ["'"] = "'" }
local LIMIT_MIB, DEEPEST_INCLUDE = 1, 10

---@param text string
---@return string
local function unquoted(text)
  local _, quoted = text:match "^([\"'])(.*)%1%s*$"
  quoted = quoted or select(2, text:match "^([\"'])(.-)%1%s*#")
  return ((quoted or text:gsub("%s*#.*", "")):gsub("\\(.)", ESCAPES))
end

---@param place table
---@param key string
---@param value string? nil for a bare key
local function apply(place, key, value)
  local switched_on = units.switch(value or "") ~= false
  if KEYS[key] then
    place[KEYS[key]] = value ~= "" and value or nil
  elseif key == "ssl_verify_server_cert" and switched_on then
    place.tls = "verify"
  elseif key == "ssl" and switched_on then
    place.tls = place.tls or "required"
  elseif key == "ssl_mode" then
    place.tls = address.TLS_BY_MYSQL_MODE[(value or ""):lower()]
  end
end

---@param path string
---@param place table
---@param depth integer
local function read_into(path, place, depth)
  local group
  for number, raw in ipairs(files.lines(path, LIMIT_MIB)) do
    local line = raw:match "^%s*(.*%S)" or ""
    local directive, included = line:match "^!(include%a*)%s+(.+)$"
    local key, rest = line:match "^([%w_.-]+)%s*(.*)$"
    if directive and depth >= DEEPEST_INCLUDE then
      problem.usage("%s:%d: includes go deeper than %d", path, number, DEEPEST_INCLUDE)
    elseif directive == "includedir" then
      for _, name in ipairs(files.list(included)) do
        if name:find "%.cnf$" then
          read_into(files.join(included, name), place, depth + 1)
        end
      end
    elseif directive then
      read_into(included, place, depth + 1)
    elseif line:find "^%[.*%]" then
      group = line:match("^%[%s*(.-)%s*%]"):lower()
    elseif key and group and (rest == "" or rest:find "^[=#]") then
      local value = rest:match "^=%s*(.*)"
      if group == "moonsmack" and not (KEYS[key:gsub("%-", "_")] or key:find "^ssl") then
        problem.usage('%s:%d: no setting "%s"%s', path, number, key, names.hint(key, KEYS))
      end
      if GROUPS[group] then
        apply(place, key:lower():gsub("%-", "_"):gsub("^loose_", ""), value and unquoted(value))
      end
    elseif line:find "^[^#;]" then
      problem.usage("%s:%d: expected %s", path, number, group and "name=value" or "a group such as [client]")
    end
  end
end

--- The values are left as text.
---@param path string
---@return smack.Address
function option_file.read(path)
  local place = {}
  read_into(path, place, 0)
  return place
end

return option_file
