-- Rows of text as aligned columns.
local columns = {}

--- Control characters in a name or a server's message must not drive the terminal.
---@param text any
---@return string
function columns.printable(text)
  return (tostring(text):gsub("%c", " "))
end

---@param text string
---@return integer
function columns.width(text)
  return #text:gsub("[\128-\191]", "")
end

--- The first `left` columns are set to the left, and the others to the right.
---@param rows string[][]
---@param left? integer 1 if left out
---@return string
function columns.render(rows, left)
  local widths, lines = {}, {}
  for _, row in ipairs(rows) do
    for index, cell in ipairs(row) do
      widths[index] = math.max(widths[index] or 0, columns.width(cell))
    end
  end
  for number, row in ipairs(rows) do
    local cells = {}
    for index, cell in ipairs(row) do
      local padding, text = (" "):rep(widths[index] - columns.width(cell)), columns.printable(cell)
      cells[index] = index <= (left or 1) and text .. (index < #row and padding or "") or padding .. text
    end
    lines[number] = table.concat(cells, "  "):match "^.*%S" or ""
  end
  return table.concat(lines, "\n")
end

return columns
