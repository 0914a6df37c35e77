-- The globals of sysbench 0.5 that 1.0 still has.

---@param sysbench table
---@return table<string, any> globals
return function(sysbench)
  local rand, connection = sysbench.rand, nil
  ---@type table<string, any>
  local globals = { DB_ERROR_NONE = 0, DB_ERROR_RESTART_TRANSACTION = 1, DB_ERROR_FAILED = 2 }
  globals.sb_rand, globals.sb_rand_uniform, globals.sb_rand_gaussian = rand.default, rand.uniform, rand.gaussian
  globals.sb_rand_special, globals.sb_rand_str, globals.sb_rand_uniq = rand.special, rand.string, rand.unique

  function globals.sb_rnd()
    return rand.uniform(0, 2 ^ 31 - 1)
  end

  function globals.db_connect()
    connection = connection and connection.db.handle and connection or sysbench.sql.driver():connect()
    return connection
  end

  function globals.db_disconnect()
    connection = connection and connection:disconnect()
  end

  for _, name in ipairs { "query", "bulk_insert_init", "bulk_insert_next", "bulk_insert_done" } do
    globals["db_" .. name] = function(text)
      local open = globals.db_connect()
      return open[name](open, text)
    end
  end

  function globals.db_prepare(text)
    return { statement = globals.db_connect():prepare(text), values = {} }
  end

  --- The table is read again at each execution.
  function globals.db_bind_param(prepared, values)
    prepared.values = values
    for index = 1, #values do
      prepared.statement.parameters[index] = { cell = {} }
    end
  end

  function globals.db_bind_result(prepared, row)
    prepared.row = row
  end

  function globals.db_execute(prepared)
    for index, parameter in ipairs(prepared.statement.parameters) do
      parameter.cell[1] = prepared.values[index]
    end
    local result = prepared.statement:execute()
    for index, value in pairs(prepared.row and result ~= nil and result:fetch_row() or {}) do
      prepared.row[index] = value
    end
    return result
  end

  function globals.db_close(prepared)
    prepared.statement:close()
  end

  function globals.db_store_results() end
  function globals.db_free_results() end

  return globals
end
