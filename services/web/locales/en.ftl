## Every page

section-chat = Chat
section-overview = Overview
section-why = Why
section-can = Can
section-memory = Memory
section-jobs = Jobs
section-spending = Spending
frame-skip = Skip to the page
frame-sections = Sections
frame-preferences = Preferences
frame-language = Language
frame-theme = Theme
frame-theme-name = { $theme ->
        [light] Light
        [dark] Dark
       *[other] Auto
    }
frame-sign-out = Sign out
frame-offline = The console does not answer. It is being tried again.
error-absent = { $name } is not running. This page fills in once it is back; “llmagent status” says what is wrong.
error-silent = { $name } did not answer in time. “llmagent status” says what is wrong.
error-refused = That did not work: { $why }
error-no-page = There is no such page
error-no-page-next = Choose a section in the menu.
agent = Agent
person = Person
owner = owner
guest = guest
cost = Cost
failed = failed
search = Search
older = Older
nothing-found = Nothing was found
nothing-found-next = Try fewer words, or other ones.
outside-text = outside text: { $origin }
place-console = console
place-terminal = terminal
outcome = { $outcome ->
        [answered] answered
        [running] at work
        [stopped] stopped
        [undelivered] not delivered
        [model_failed] the model failed
        [quota_spent] quota spent
        [out_of_steps] out of steps
        [empty_reply] empty reply
       *[other] { $outcome }
    }

## Figures

decimal-mark = { "." }
thousands = { $number }k
millions = { $number }M
kibibytes = { $number } KiB
mebibytes = { $number } MiB
milliseconds = { $number } ms
seconds = { $number } s
under-a-minute = under a minute
minutes = { $number } min
hours = { $number } h
days = { $number } days
tokens = { $number } tokens
day = { $day } { $month ->
        [1] Jan
        [2] Feb
        [3] Mar
        [4] Apr
        [5] May
        [6] Jun
        [7] Jul
        [8] Aug
        [9] Sep
        [10] Oct
        [11] Nov
       *[other] Dec
    }

## Signing in

signin = Sign in
signin-token = Token
signin-how = Run `llmagent dashboard` and open the link that it prints. Or enter the value of `web.token`.
signin-stale = This link has been used, or is too old. Make a new one.
signin-wrong = That is not the token.
signin-too-many = Too many wrong tokens. Wait a minute, or sign in with a link.

## Chat

chat-session = session { $name }
chat-log = Messages
chat-earlier = Earlier messages
chat-latest = To the latest messages
chat-current = Current session
chat-new = New session
chat-not-own = This is another conversation, so it can only be read here.
chat-attach = Attach files
chat-remove-file = Remove
chat-placeholder = Write a message
chat-message = Message
chat-send = Send
chat-stop = Stop
chat-empty = Nothing has been said in this session yet
chat-empty-next = Write below, or drop a file here. `/help` lists the commands.
chat-working = Working
chat-why = Why?
chat-summary = The model now has a summary of the older messages
chat-file-lost = { $name } did not arrive. Ask for it again.
chat-limits = a message takes at most { $text } KiB of text, and { $files } files of { $size } MiB each.
chat-broke-off = the upload broke off. Send it again.
sessions = Sessions
sessions-search = Search all conversations
sessions-entries = { $number ->
        [one] { $number } entry
       *[other] { $number } entries
    }
sessions-empty = There are no sessions yet
sessions-empty-next = Write something in the chat.

## Approvals

approval = { $agent } asks to use { $tool } for { $person }
pairing = { $address } wants to talk to { $agent }
pairing-code = their code is
approve = Approve
approve-always = Always
deny = Deny
until = until

## Overview

overview-verdict = { $number ->
        [0] Every service is well
        [one] One service needs attention
       *[other] { $number } services need attention
    }
overview-turns = Turns at work
overview-waiting = Messages in line
overview-approvals = Approvals waiting
overview-unsent = Waiting to be sent
overview-services = Services
overview-channels = Channels
overview-jobs = Next jobs
overview-delivery = Delivery
overview-background = Programs in the background
state-well = well
state-troubled = has a problem
state-starting = starting
state-faulty = not working
state-down = down
state-unknown = does not report
overview-up = up { $span }
overview-down-next = `llmagent logs` has its last words.
overview-restart = Restart
overview-no-channels = No messenger is connected
overview-no-channels-next = Add one under `channels` in config.yaml.
overview-last-poll = last heard at
overview-connected = connected
overview-cut-off = cut off
overview-all-delivered = Everything has been delivered.
overview-since = since
overview-queue = { $number } waiting
overview-undelivered = not delivered
doctor = Doctor
doctor-well = It has found nothing wrong.
doctor-running = Checking
doctor-again = Check again

## Why

turns = Latest turns
turns-empty = There has been no turn yet
turns-empty-next = Ask something in the chat. Each answer then has its timeline here.
turns-no-words = (no words)
turns-woken = job or hook
why-took = Took
why-steps = model: { $models }, tools: { $tools }
why-input = Tokens in
why-output = Tokens out
why-cached = { $share } cached
why-timeline = Timeline
why-exchange = Question and answer
why-notes = Notes recalled
why-route = Route
why-prompt = The prompt, in tokens
why-who = From
why-default-agent = the default agent
why-chosen = { $agent } was chosen in its place
why-session = Session
why-in-space = { $name }, in the space { $space }
why-skills = Skills
why-turn = Turn
why-no-notes = None.
why-unheard = { $name } gave no notes in time.
why-no-steps = No model and no tool has been called.
why-purpose = { $purpose ->
        [summary] summary
        [image] picture
        [speech] speech
        [tidying] tidying
       *[other] { $purpose }
    }
why-fault = { $fault ->
        [auth] key refused
        [billing] no credit
        [rateLimited] rate limit
        [overflow] over the window
        [tooLarge] too many bytes
        [unavailable] server unavailable
        [timedOut] no answer in time
       *[other] request refused
    }
why-tokens = { $input } in, { $output } out
why-window = { $share } of the window
why-request = The exact request
why-request-gone = this request is not kept. Requests are kept for 14 days, and the last 3 MiB of a turn are shown.
why-guard = guard, { $about }: { $reason ->
        [trusted] trusted
        [approved-earlier] approved earlier
        [quoted] the address was given
        [own-words] only the asker’s words
        [named] named in the request
        [approved] asked, and approved
        [denied] asked, and not approved
        [unattended] refused, nobody to ask
       *[other] decided
    }
why-arguments = Arguments
why-result = Result

## Can

can-me = Me, here
can-free = Allowed
can-asks = Asks first
can-denied = Never
can-rules = By which rules
can-paired = Paired people
can-nobody-paired = Nobody is paired
can-nobody-paired-next = A stranger who writes to the bot gets a code, and the request shows on this page.

## Memory

memory-off = The memory is off
memory-off-next = Remove `memory.enabled: false` from config.yaml.
memory-empty = Nothing is remembered yet
memory-empty-next = Say in the chat: “Remember that I do not eat nuts.”
memory-space = Space
memory-kind = What to list
memory-notes = Notes
memory-history = With outdated notes
memory-conversations = With conversations
memory-search = Search the memory
memory-source = { $source ->
        [note] a note
        [tidying] from tidying
        [profile] the profile
        [conversation] a conversation
        [import] imported
       *[other] { $source }
    }
memory-audience = { $audience ->
        [shared] for everyone
        [owners] for the owners
       *[other] for { $whose }
    }
memory-retired = outdated
memory-restore = Bring back
memory-correct = Correct
memory-save = Save
memory-forget = Forget
memory-forget-for-good = Forget for good

## Jobs

jobs-off = The scheduler is off
jobs-off-next = Remove `scheduler.enabled: false` from config.yaml.
jobs-empty = Nothing is scheduled
jobs-empty-next = Say in the chat: “Every morning at 8, tell me the weather.”
jobs-once = once
jobs-runs = Past runs
jobs-paused = paused
jobs-failures = { $number } failed in a row
jobs-next = next:
jobs-source = from { $source }
jobs-kind = { $kind ->
        [reminder] reminder
        [heartbeat] heartbeat
       *[other] prompt
    }
jobs-run = Run now
jobs-pause = Pause
jobs-resume = Resume
jobs-remove = Remove
jobs-remove-for-good = Remove for good
jobs-outcome = { $outcome ->
        [running] at work
        [sent] sent
        [quiet] nothing to say
        [failed] failed
        [refused] refused
        [missed] missed
        [skipped] skipped
        [stopped] stopped
       *[other] unknown
    }

## Spending

spending-unit = Unit
spending-in-dollars = In dollars
spending-in-tokens = In tokens
spending-today = Today
spending-month = This month
spending-period = Last { $number } days
spending-cached = Cached
spending-cached-of = of the input
spending-empty = Nothing has been spent lately
spending-empty-next = Ask something in the chat. Each model call is counted here.
spending-by-day = By day
spending-by-model = By model
spending-by-agent = By agent
spending-quotas = Quotas
spending-no-quotas = No quota is set
spending-no-quotas-next = `llmagent config set agents.defaults.quota.dailyCost 1` allows a dollar a day.
spending-resets = { $period ->
        [day] daily
       *[other] monthly
    }, until { $day }
