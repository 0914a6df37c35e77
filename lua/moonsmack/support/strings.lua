-- Text that came from a user or a server: measuring it, and making it safe to show.
local strings = {}

--- Control characters in a name or a server's message must not drive the terminal.
---@param text any
---@return string
function strings.printable(text)
  return (tostring(text):gsub("%c", " "))
end

--- In characters.
---@param text string
---@return integer
function strings.width(text)
  return #text:gsub("[\128-\191]", "")
end

--- The number of the line that holds a position, from 1.
---@param text string
---@param position integer
---@return integer
function strings.line_at(text, position)
  return select(2, text:sub(1, position):gsub("\n", "")) + 1
end

--- Every match of a pattern, or of its one capture, in order.
---@param text string
---@param pattern string
---@return string[]
function strings.matches(text, pattern)
  local found = {}
  for match in text:gmatch(pattern) do
    found[#found + 1] = match
  end
  return found
end

--- What stands between its spaces.
---@param text string
---@return string[]
function strings.words(text)
  return strings.matches(text, "%S+")
end

---@return any pattern
local function utf8_mender()
  local lpeg = require "lpeg"
  local R, tail = lpeg.R, lpeg.R "\128\191"
  local two = R "\194\223" * tail
  local three = ("\224" * R "\160\191" + "\237" * R "\128\159" + R("\225\236", "\238\239") * tail) * tail
  local four = ("\240" * R "\144\191" + "\244" * R "\128\143" + R "\241\243" * tail) * tail * tail
  return lpeg.Cs((R "\0\127" + two + three + four + lpeg.P(1) / "\239\191\189") ^ 0)
end

local mender

--- Bytes that are not UTF-8, as in a server's message about binary data, become U+FFFD.
---@param text string
---@return string
function strings.utf8(text)
  if not text:find "[\128-\255]" then
    return text
  end
  mender = mender or utf8_mender()
  return mender:match(text)
end

return strings
