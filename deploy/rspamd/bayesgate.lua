-- Install in /etc/rspamd/plugins.d/. It makes bayesgate rspamd's content classifier.
--
-- While bayesgate acts on mail, its points take the place of those of rspamd's own Bayes filter.
-- In shadow mode, before it is enforcing, and while it is down, rspamd's score stays as it was.

local http = require "rspamd_http"
local logger = require "rspamd_logger"
local ucl = require "ucl"
local util = require "rspamd_util"

local options = rspamd_config:get_all_opt("bayesgate")

-- The most that each can give. Other weights can be set in local.d/groups.conf.
local SYMBOLS = {
  BAYESGATE_SPAM = { 8.0, "bayesgate flags this message" },
  BAYESGATE_BLOCK = { 15.0, "bayesgate's score is past its block threshold" },
  BAYESGATE_HAM = { -3.0, "Reads like this site's good mail" },
  BAYESGATE_WANTED = { -7.0, "A rule, or the recipient's own reports or mail, allow this sender" },
  BAYESGATE_NO_VERDICT = { 0.0, "bayesgate is not acting on this message" },
  BAYESGATE_FAIL = { 0.0, "bayesgate did not answer" },
}
local WANTED = { ALLOW_RULE = true, CORRESPONDENT = true, OWN_REPORT = true, REPLY = true }

-- rspamd's symbols and DKIM results, in the words of RFC 8601.
local SPF = {
  R_SPF_ALLOW = "pass", R_SPF_FAIL = "fail", R_SPF_SOFTFAIL = "softfail", R_SPF_NEUTRAL = "neutral",
  R_SPF_NA = "none", R_SPF_DNSFAIL = "temperror", R_SPF_PERMFAIL = "permerror",
}
local DMARC = {
  DMARC_POLICY_ALLOW = "pass", DMARC_POLICY_REJECT = "fail", DMARC_POLICY_QUARANTINE = "fail",
  DMARC_POLICY_SOFTFAIL = "fail", DMARC_NA = "none", DMARC_DNSFAIL = "temperror", DMARC_BAD_POLICY = "permerror",
}
local ARC = { ARC_ALLOW = "pass", ARC_REJECT = "fail", ARC_INVALID = "fail" }
local DKIM = {
  allow = "pass", reject = "fail", tempfail = "temperror", permerror = "permerror", ["bad record"] = "permerror",
}

-- Gives one of SYMBOLS, and the share of its weight.
local function symbol_for(verdict, reason)
  if verdict.action == "reject" then
    return "BAYESGATE_BLOCK", 1
  elseif verdict.action == "add header" then
    -- From 6 points, at which rspamd's stock configuration marks mail.
    return "BAYESGATE_SPAM", math.min(verdict.score / 8, 1)
  elseif WANTED[reason] then
    return "BAYESGATE_WANTED", 1
  elseif reason == "CONTENT_HAM" then
    -- Mail that only just stays below the threshold has earned no credit.
    return "BAYESGATE_HAM", math.max(1 - 2 * verdict.spam_probability, 0)
  end
  return "BAYESGATE_NO_VERDICT", 1
end

local function take_reply(task, failure, status, body)
  local parser = ucl.parser()
  if failure or status ~= 200 or not parser:parse_string(body) then
    local cause = failure or ("HTTP " .. status)
    logger.errx(task, "bayesgate did not answer: %s", cause)
    task:insert_result("BAYESGATE_FAIL", 1, cause)
    return
  end
  local verdict = parser:get_object()
  local reason = next(verdict.symbols)
  local symbol, share = symbol_for(verdict, reason)
  task:insert_result(symbol, share, reason)
  if symbol ~= "BAYESGATE_NO_VERDICT" then
    for _, theirs in ipairs({ "BAYES_SPAM", "BAYES_HAM" }) do
      if task:has_symbol(theirs) then
        task:adjust_result(theirs, 0)
      end
    end
  end
end

local function envelope_of(task)
  local sender, client = (task:get_from("smtp") or {})[1], task:get_from_ip()
  local recipients = {}
  for i, recipient in ipairs(task:get_recipients("smtp") or {}) do
    recipients[i] = recipient.raw
  end
  return {
    ["Rcpt"] = recipients,
    ["Deliver-To"] = tostring(task:get_request_header("Deliver-To") or ""),
    ["From"] = sender and sender.raw or "",
    ["Ip"] = client and client:is_valid() and client:to_string() or "",
    ["Queue-Id"] = task:get_queue_id() or "",
    ["User"] = task:get_user() or "",
    ["Password"] = options.password,
  }
end

-- The sender chose it, and must not write the rest of the field with it.
local function host_name(given)
  return (tostring(given or ""):sub(1, 255):gsub("[^%w_.:%[%]\128-\255-]", "?"):gsub("^$", "unknown"))
end

-- rspamd's own header quotes MAIL FROM in a comment, where a bracket hides the results that follow.
-- This one holds only fixed words and host names, and the DKIM results, of any number, come last.
-- It names every method, since one that it left out would be taken from a header that the sender wrote.
local function authentication_of(task)
  local results = {
    host_name(task:get_request_header("MTA-Name") or task:get_request_header("MTA-Tag") or util.get_hostname()),
  }
  local function add(method, symbols, checked)
    local found = "none"
    for symbol, result in pairs(symbols) do
      found = task:has_symbol(symbol) and result or found
    end
    table.insert(results, method .. "=" .. found .. checked)
  end
  local function domain_in(kind)
    return ((task:get_from({ kind, "orig" }) or {})[1] or {}).domain or ""
  end
  add("dmarc", DMARC, " header.from=" .. host_name(domain_in("mime")))
  if domain_in("smtp") == "" then
    add("spf", SPF, " smtp.helo=" .. host_name(task:get_helo()))
  else
    add("spf", SPF, " smtp.mailfrom=" .. host_name(domain_in("smtp")))
  end
  add("arc", ARC, "")
  for _, signature in ipairs(task:get_dkim_results()) do
    table.insert(results, "dkim=" .. (DKIM[signature.result] or "none") .. " header.d=" .. host_name(signature.domain))
  end
  if #task:get_dkim_results() == 0 then
    table.insert(results, "dkim=none")
  end
  return table.concat(results, "; ")
end

-- What the delivered copy will have on top: rspamd's SPF, DKIM and DMARC results, and the two fields
-- that Postfix adds out of a milter's sight.
local function trace_of(task, envelope)
  local fields = { "Authentication-Results: " .. authentication_of(task) }
  if task:get_request_header("Milter") then
    fields[2] = "Return-Path: " .. envelope["From"]
    fields[3] = string.format("Received: from %s (%s [%s]) by %s with ESMTP id %s",
      host_name(task:get_helo()), host_name(task:get_hostname()), envelope["Ip"],
      host_name(task:get_request_header("MTA-Name")), envelope["Queue-Id"])
  end
  return table.concat(fields, "\r\n") .. "\r\n"
end

local function ask(task)
  local envelope = envelope_of(task)
  http.request({
    task = task,
    url = options.url,
    timeout = options.timeout,
    headers = envelope,
    body = { trace_of(task, envelope), task:get_content() },
    callback = function(...)
      take_reply(task, ...)
    end,
  })
end

-- A postfilter runs once the authentication checks and rspamd's Bayes filter have their results.
local id = rspamd_config:register_symbol({ name = "BAYESGATE_CHECK", type = "postfilter", callback = ask })
for name, symbol in pairs(SYMBOLS) do
  rspamd_config:register_symbol({
    name = name, type = "virtual", parent = id, group = "bayesgate", score = symbol[1], description = symbol[2],
  })
end
