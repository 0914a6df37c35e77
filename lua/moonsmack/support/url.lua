-- A server's address as a URL: mysql://user:password@host:port/database?socket=PATH
local maps = require "moonsmack.support.maps"
local names = require "moonsmack.support.names"
local problem = require "moonsmack.support.problem"

local url = {}

local ENGINES = { mysql = "mysql", mariadb = "mysql", postgres = "postgres", postgresql = "postgres" }
local PARAMETERS = maps.set { "socket", "transport", "tls", "tls_ca", "tls_cert", "tls_key", "user", "password" }
local TLS_BY_SSLMODE = { disable = "off", require = "required", ["verify-full"] = "verify" }

---@param text string?
---@return string? nil if empty
local function decoded(text)
  return text ~= "" and text and (text:gsub("%%(%x%x)", function(hex)
    return string.char(tonumber(hex, 16))
  end)) or nil
end

---@param text string
---@param kept? string more characters to leave as they are
---@return string
local function encoded(text, kept)
  return (text:gsub("[^%w._~" .. (kept or "") .. "-]", function(byte)
    return ("%%%02X"):format(byte:byte())
  end))
end

--- The first and last byte of each password in a text that holds a URL.
---@param text string
---@return integer[][]
function url.password_spans(text)
  local spans = {}
  for first, after in text:gmatch "%a://[^:/@,]*:()[^/]*()@" do
    spans[#spans + 1] = { first, after - 1 }
  end
  for first, after in text:gmatch "[?&]password=()[^&,]*()" do
    spans[#spans + 1] = { first, after - 1 }
  end
  return spans
end

--- Messages never repeat the URL, which may hold a password. The port is left as text.
---@param text string
---@return smack.Address
function url.parse(text)
  local scheme, authority, path, query = text:match "^(%a+)://([^/?]*)/?([^?]*)%??(.*)$"
  if not (scheme and ENGINES[scheme:lower()]) then
    problem.usage "--target must be sandbox, sandbox:postgres, or a URL such as mysql://user@host:3306/db"
  end
  local login, place = authority:match "^(.*)@([^@]*)$"
  local user, password = (login or ""):match "^([^:]*):?(.*)$"
  local host, port = (place or authority):match "^%[([^%]]+)%]:?(%d*)$"
  if not host then
    host, port = (place or authority):match "^([^:%[%]]*):?(%d*)$"
  end
  if not host or path:find "@" then
    problem.usage "--target has a malformed host or port; put IPv6 in [brackets], and percent-encode a password"
  end
  local parsed = { engine = ENGINES[scheme:lower()], user = decoded(user), password = decoded(password) }
  parsed.host, parsed.port, parsed.database = decoded(host), decoded(port), decoded(path)
  for pair in query:gmatch "[^&]+" do
    local name, value = pair:match "^([^=]*)=?(.*)$"
    if name == "sslmode" then
      parsed.tls = TLS_BY_SSLMODE[value]
        or problem.usage("--target: sslmode must be %s", names.join(maps.keys(TLS_BY_SSLMODE)))
    elseif PARAMETERS[name] then
      parsed[name] = decoded(value)
    else
      local shown = query:find "@" and "" or (' "%s"'):format(name) -- before an @, it may be part of a password
      problem.usage("--target has an unknown parameter%s%s", shown, names.hint(name, PARAMETERS))
    end
  end
  return parsed
end

--- Never with the password.
---@param place smack.Address
---@return string
function url.format(place)
  local host = place.host and place.host:find ":" and "[" .. place.host .. "]" or encoded(place.host or "")
  return table.concat {
    (place.engine or "mysql") .. "://",
    place.user and encoded(place.user) .. "@" or "",
    host .. (place.port and ":" .. place.port or ""),
    "/" .. encoded(place.database or ""),
    place.socket and "?socket=" .. encoded(place.socket, "/") or "",
  }
end

return url
