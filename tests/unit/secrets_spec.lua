local secrets = require "moonsmack.support.secrets"

describe("passwords", function()
  it("are masked in arguments, and nothing else is", function()
    for word, shown in pairs {
      ["--password=a b://c"] = "--password=***",
      ["--set=db_pass=a;b"] = "--set=db_pass=***",
      ["-phidden"] = "-p***",
      ["mysql://u:hidden@h/d?password=hidden&tls=off"] = "mysql://u:***@h/d?password=***&tls=off",
      ["jdbc:mysql://h/d?user=a&pwd=hidden"] = "jdbc:mysql://h/d?user=a&pwd=***",
      ["host=x password=hidden sslrootcert=file:///a"] = "host=x password=*** sslrootcert=file:///a",
      ["--compass=n"] = "--compass=n",
      ["-p"] = "-p",
    } do
      assert.same({ shown }, secrets.public_words { word })
    end
    assert.same({ "--db-password", "***", "10" }, secrets.public_words { "--db-password", "hidden", "10" })
  end)

  it("are masked in the options that are named like one", function()
    assert.same(
      { dbpass = "***", pass = "***", bypass = "yes", per_pass = 10 },
      secrets.public_options { dbpass = "a", pass = "b", bypass = "yes", per_pass = 10 }
    )
  end)
end)
