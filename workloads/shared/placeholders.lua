-- The values that a plain SQL file asks for in braces, such as {int 1 100}.
local lpeg = require "lpeg"
local smack = require "moonsmack"
local P, S, C = lpeg.P, lpeg.S, lpeg.C

local placeholders = {}

local function drawing(dictionary)
  dictionary:size() -- so that a bad file is found now
  return function()
    return dictionary:next()
  end
end

-- Each takes the SQL file's folder and a placeholder's words, and returns a function that draws its value.
local makers = {}

function makers.list(_, ...)
  return drawing(smack.dictionary { list = { ... } })
end

function makers.file(folder, name, field, delimiter)
  local path = tostring(name):find "^/" and name or folder .. tostring(name)
  return drawing(smack.dictionary { file = path, field = tonumber(field) or field, delimiter = delimiter })
end

function makers.unique(_, start)
  local numbers = smack.dictionary { template = "%d", order = "unique", start = tonumber(start) or start }
  return function()
    return tonumber(numbers:next())
  end
end

for name, distribution in pairs(smack.random) do
  makers[name] = function(_, ...)
    local words = { ... }
    local a, b, c, d = tonumber(words[1]) or words[1], tonumber(words[2]), tonumber(words[3]), tonumber(words[4])
    distribution(a, b, c, d) -- so that a bad range is found now
    return function()
      return distribution(a, b, c, d)
    end
  end
end

-- A word is a number only if it would be written back the same, so that 007 stays text.
local function plain_word(word)
  word = word:gsub("(.),$", "%1")
  return word:find "%d" and tostring(tonumber(word)) == word and tonumber(word) or word
end

local function quoted(quote)
  return quote * C((1 - P(quote)) ^ 0) * quote * P "," ^ -1
end

local space = S " \t"
local words_of = lpeg.Ct((space ^ 0 * (quoted "'" + quoted '"' + (1 - space) ^ 1 / plain_word)) ^ 0)

function placeholders.is_kind(word)
  return makers[word] ~= nil
end

-- Returns a function that draws the value; or nil, and why not.
function placeholders.compile(text, folder)
  local words = words_of:match(text:sub(2, -2))
  local maker = makers[tostring(words[1]):lower()]
  if not maker then
    return nil,
      text .. " is no placeholder; use int, float, zipf, pareto, gaussian, hotspot, string, list, file or unique"
  end
  local ok, draw = pcall(maker, folder, unpack(words, 2))
  if not ok then
    return nil, text .. ": " .. tostring(draw):gsub("^[^:]*placeholders%.lua:%d+: ", "")
  end
  return draw
end

return placeholders
