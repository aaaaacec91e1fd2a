## The commands, for /help and the menus

command-help = Список команд
command-status = Агент, модель и сессия
command-new = Начать новую сессию
command-session = Показать или сменить сессию
command-compact = Сжать историю разговора
command-stop = Остановить текущую работу
command-delegate = Поручить задачу агенту
command-usage = Токены, расходы и лимиты
command-context = Показать, чем занят контекст
command-whoami = Показать мой id и права
command-why = Объяснить последний ответ
command-can = Что агенту разрешено
command-skills = Список навыков
command-skill = Применить навык
command-memory = Что я о вас знаю
command-missed = Прислать сюда то, что ушло на другие адреса
command-think = Показать или задать глубину размышлений
command-model = Показать или сменить модель
command-agent = Показать или сменить агента
command-space = Показать или сменить пространство памяти
command-approve = Разрешить ожидающее действие
command-deny = Отклонить ожидающее действие
command-undo = Вернуть файлы, которые изменил последний ход
command-trust = Разрешить агенту отправлять на сайт без вопросов

## Answers to commands

help = Просто пишите мне. Команды:
no-such-command = Команды /{ $name } нет. Список покажет /help.
owners-only = Команда /{ $name } доступна только владельцу.
no-such-agent = Агента «{ $name }» нет. Есть: { $known }.
no-such-turn = У меня нет такого вашего хода.
journal-unreadable = Не могу прочитать свой журнал ({ $cause }).
session-bad-name = В имени сессии от 1 до 64 букв, цифр, пробелов и знаков `-`, `_`, `.`.
session-begun = Начата новая сессия: `{ $name }`. Вернуться к прежней: `/session use { $old }`.
session-chosen = Разговор продолжится в сессии `{ $name }`.
session-list = Текущая сессия: `{ $name }`. Сессии, число записей и время:
session-usage = Напишите `/session list`, `/session use ИМЯ` или `/session compact`.
stopped = Остановлено.
nothing-to-stop = Сейчас ничего не выполняется.
missed-in-group = /missed работает только в личном чате.
missed-nothing = С вашего последнего сообщения на другие адреса ничего не уходило.
missed-shown = Показаны последние пропущенные: { $shown } из { $total }.
choice-now = Сейчас: `{ $now }`. Сменить: `/{ $what } ИМЯ` или `/{ $what } default`.
choice-unknown = { $what ->
        [model] Модели
        [agent] Агента
       *[space] Пространства
    } «{ $name }» нет. Можно выбрать:
choice-made = Теперь в этом разговоре { $what ->
        [model] модель
        [agent] агент
       *[space] пространство
    } `{ $name }`.
choice-undone = В этом разговоре снова { $what ->
        [model] модель
        [agent] агент
       *[space] пространство
    } по умолчанию.
delegate-usage = Напишите `/delegate [АГЕНТ] ЗАДАЧА`.
delegate-not-enabled = Поручать агенту { $name } нельзя. Нужно указать его в `subagents.allowAgents` или включить `tools.agentToAgent` и разрешить в нём обоих агентов.
delegate-owners-only = Поручать другому агенту может только владелец.
delegate-denied = Политика инструментов агента { $agent } не разрешает `delegate`, поэтому другие агенты ему недоступны.
delegate-too-deep = Цепочка поручений не может быть длиннее { $limit }.
think-now = Глубина размышлений: `{ $now }`. Сменить: `/think УРОВЕНЬ` или `/think default`. Уровни: { $levels }.
think-unknown = Уровня «{ $name }» нет. Уровни: { $levels }.
think-chosen = Теперь в этом разговоре модель размышляет на уровне `{ $name }` или на ближайшем, который у неё есть.
think-undone = Модель снова размышляет на обычном уровне.
compact-done = Сжато примерно с { $before } до { $after } токенов. Полная история сохранена.
compact-nothing = Сжимать пока нечего.
compact-failed = Сжать не удалось, ничего не изменилось. { $why }

## /memory

memory-profile = **Профиль** (всегда перед глазами)
memory-notes = **Заметки**
memory-group-notes = **Заметки этой группы.** Чтобы увидеть свои, отправьте /memory в личном чате.
memory-history = **Устаревшие заметки**
memory-by-tidying = взято из разговора
memory-shared = общая
memory-after = после чтения: { $origin }
memory-more = Ещё { $count }: `{ $next }`
memory-how = Поправить строку: `/memory correct ID ТЕКСТ`, забыть: `/memory forget ID`. Исправленные лежат в `/memory history`.
memory-how-to-undo = `/memory undo ID` вернёт заметку, а `/memory forget ID` сотрёт её.
memory-empty = Я пока ничего не записал. Расскажите о себе или скажите «запомни, что…».
memory-no-more = Здесь ничего нет.
memory-usage = Напишите `/memory`, `/memory correct ID ТЕКСТ`, `/memory forget ID`, `/memory undo ID` или `/memory history`.
memory-off = Память выключена.
memory-no-such-entry = Записи `{ $id }` нет, или она уже забыта. Номера видны в списке заметок.
memory-not-yours = Менять общие записи может только владелец.
memory-file-changed = Эта строка в файле уже изменилась. Откройте список заметок заново.
memory-corrected = Исправил. Новая строка: `{ $id }`.
memory-forgot = Забыл { $id }.
memory-forgot-lines = Строк разговора, где это звучало: { $count }.
memory-still-in-file = Текст остался в `{ $path }`; удалите его и там.
memory-brought-back = Запись `{ $id }` снова в силе.
memory-undone = Запись `{ $id }` убрана в историю. Вернулось заметок: { $count }.
memory-nothing-to-undo = Запись `{ $id }` не заметка, которая заменила другую или появилась при уборке. Её можно исправить или забыть.
memory-tidied = Добавлено заметок: { $added }. Убрано в историю: { $retired }. Отброшено без верной ссылки на строку: { $refused }.
memory-nothing-to-tidy = Нового для уборки не было.

## Skills

no-such-skill = Навыка «{ $name }» нет. Список покажет /skills.
skill-inactive = Навык «{ $name }» неактивен: { $why }
skill-for-the-model = Навык «{ $name }» выбирает только сама модель.
skills-none = Навыков нет. Навык — это папка с SKILL.md в skills/.
skills-inactive = неактивен: { $why } ({ $location })
skill-unreadable = его SKILL.md не читается ({ $cause })
skill-replaced = так же называется { $location }
skill-disabled = он выключен в skills.entries.{ $key }.enabled
skill-not-listed = его нет среди навыков агента { $agent }
skill-other-system = он только для { $systems }
skill-needs = ему требуется: { $needs }
skill-needs-program = программа { $name }
skill-needs-variable = переменная { $name }
skill-needs-key = ключ конфигурации { $name }
skill-needs-tool = инструмент { $name }
either = { $one } или { $other }

## Messages that are not taken

message-empty = Сообщение пустое.
edit-is-no-command = Правка сообщения не запускает команду. Отправьте её новым сообщением.
message-too-long = Сообщение больше { $kib } КиБ. Пришлите его файлом.
too-many-waiting = Здесь уже ждут { $limit } сообщений. Повторите это позже или отправьте /stop.
too-many-sessions = Я уже работаю для вас в { $limit } сессиях. Повторите это позже или отправьте /stop.

## Files

too-many-files = Я читаю только первые { $limit } файлов сообщения. Пришлите остальные отдельно.
no-voice = Я не слушаю голосовые сообщения; напишите текстом. Владелец может включить это через `audioModel`.
no-video = Я не смотрю видео; пришлите фото или текст.
no-such-attachment = Такие вложения я не читаю; я понимаю текст, фото, PDF и файлы Office.
file-not-received = Не удалось получить файл { $name }: { $why }
file-not-read = Я сохранил файл как `{ $path }`, но прочитать его не могу: { $why }
file-not-sent = Не удалось отправить файл { $name }: { $why }
file-not-allowed = правила инструментов здесь этого не разрешают
file-one-too-many = в сообщении может быть не больше { $limit } файлов
file-too-large = файл больше { $mib } МиБ
file-over-limit = { $name } занимает { $size } МиБ, а предел — { $limit } МиБ.
file-no-channel = этот канал не передаёт файлы
service-late = служба { $name } не ответила вовремя
service-absent = служба { $name } не запущена
file-gone = файл больше не хранится
file-no-room = на сервере для него нет места
file-over-total = полученные файлы заняли все разрешённые { $mib } МиБ. Владелец может удалить часть из { $folder } или увеличить { $key }
file-is-recording = звук и видео я разбираю только из сообщения и только если задан `audioModel`
recording-has-no-words = я не расслышал в нём слов
file-odd-image = это не PNG, JPEG, WebP или GIF ({ $mime })
file-not-text = это не изображение, не PDF и не файл Office, а в тексте не бывает нулевых байтов; если это текст, сохраните его в UTF-8 без них
file-odd-type = поддерживаются только текст, изображения, PDF и файлы Office, а это { $mime }
file-too-slow = чтение заняло больше { $seconds } с
file-no-parser = не удалось запустить разбор ({ $cause })
file-crashes-parser = он повреждён или требует больше { $mib } МиБ памяти
pdf-damaged = PDF повреждён ({ $cause })
pdf-locked = PDF защищён паролем; пришлите копию без него
pdf-no-poppler = на сервере нет Poppler; установите там `poppler-utils`
pdf-no-such-page = страницы { $page } нет, всего страниц в PDF: { $total }
office-damaged = файл повреждён ({ $cause }); сохраните его заново и пришлите ещё раз
office-old-or-locked = он защищён паролем или это старый DOC либо PPT; сохраните его как DOCX, PPTX, XLSX или PDF без пароля
office-too-large = его текст после распаковки больше { $mib } МиБ; пришлите часть
image-damaged = изображение повреждено ({ $cause })
image-too-large = размер изображения { $width }x{ $height }, а предел — { $megapixels } Мп
model-no-images = моя модель не видит изображений. Задайте `imageModel` или `input: [text, image]` у модели, которая видит.

## Pairing

pairing-invitation = Мы пока не знакомы. Передайте моему владельцу этот код, он действует час: `{ $code }`
pairing-request = { $name } (`{ $address }`) хочет поговорить с агентом { $agent }. Разрешить: `/approve { $code }` или `llmagent pairing approve { $code }`.
pairing-button = Разрешить
pairing-welcome = Доступ открыт. Напишите мне ещё раз.
pairing-approved = `{ $address }` теперь может писать агенту { $agent }.
pairing-denied = `{ $address }` остаётся без доступа.
guest-writes = Сообщение от { $name } (`{ $address }`): { $text }

## Approvals

approval-question =
    Агент { $agent } просит разрешения на `{ $tool }` (собеседник: { $person }):
    { $call }
    Ответьте `/approve { $id }` или `/deny { $id }`. Без ответа до { $until } это отказ.
approval-yes-button = Разрешить
approval-always-button = Всегда
approval-always = Чтобы разрешить и впредь, ответьте `/approve { $id } always`.
approval-no-button = Отказать
approval-asked = Я запросил разрешение у владельца.
approval-in-the-way = Займусь этим, как только вы ответите `/approve { $id }` или `/deny { $id }`.
approval-unknown = Такого запроса нет: на него уже ответили, или он истёк.
approval-ambiguous = Запросов несколько. Укажите один: { $ids }.
approval-given = Разрешено: `{ $tool }`.
approval-refused = Отказано: `{ $tool }`.
approval-given-always = Разрешено и впредь: `{ $tool }`.
approval-given-once = Разрешено: `{ $tool }`. Такое можно разрешить только на один раз.

## О чём владельца спрашивают перед командой

exec-in-folder = в папке { $folder }
exec-not-allowed = Нет в списке разрешённых: { $names }.
exec-always = «Всегда» добавит { $names } в tools.exec.allow.
exec-unknown = Что запустит эта строка, заранее узнать нельзя.
exec-skill = Она использует навык { $name } (файлов: { $files }, SHA-256 { $hash }). Разрешение даёт его скриптам и командам следующее, пока не изменится какой-нибудь из его файлов.
exec-skill-for-guests = Просит гость. Кто запускает команды с ключом, тот может его узнать.
asks-programs = Программы: { $names }
asks-keys = Значения переменных: { $names }
asks-hosts = Сайты: { $hosts }
asks-hosts-and-any = Сайты: { $hosts } и любые другие публичные
asks-any-host = Сайты: любые публичные
asks-browser = Полный доступ к браузеру, с его входами и подставленными паролями

## Защита

origin = { $kind ->
    [page] страница
    [search] результаты поиска
    [letter] письмо
    [file] файл
    [forward] пересланное или цитируемое сообщение
    [program] вывод команды
    [tool] ответ инструмента
    [hook] событие от
    [person] слова собеседника
   *[unknown] прежний чужой текст
}
guard-open =
    Открыть на { $to } адрес, которого никто не давал:
    { $what }
guard-enter =
    Ввести на { $to }:
    { $what }
guard-message =
    Отправить адресату, которого вы не называли ({ $to }):
    { $what }
guard-use =
    Передать на { $to }:
    { $what }
guard-anywhere =
    Запустить то, что может отправить данные куда угодно ({ $to }):
    { $what }
guard-order =
    Изменить постоянное указание, { $to }:
    { $what }
guard-after = Перед этим прочитано: { $origin }
guard-refused =
    «{ $name }»: спросить было некого, поэтому это не сделано:
    { $question }
guard-refused-how = Чтобы разрешить впредь: `/trust { $code }`
guard-trust-button = Доверять
guard-trusted = Теперь { $to } в доверенных. Чтобы отменить, уберите это из config.yaml.
guard-trust-usage = Укажите сайт, например `/trust wikipedia.org`.
guard-not-saved = Не удалось добавить { $to } в config.yaml: { $cause }
guard-reason = защита, { $about }: { $reason ->
    [trusted] выполнено, это доверенный адресат
    [approved-earlier] выполнено, разрешено ранее в этом разговоре
    [quoted] выполнено, адрес есть в сообщении или в прочитанном
    [own-words] выполнено, здесь только слова самого собеседника
    [named] выполнено, адресат назван в просьбе
    [approved] был вопрос, разрешено
    [denied] был вопрос, не разрешено
    [unattended] отказано, спросить было некого
   *[other] решено
}
guard-brought = чужой текст: { $origin }
can-guard = Защита
can-guard-off = ВЫКЛЮЧЕНА: страница может заставить агента отправить прочитанное
can-guard-on = после чужого текста спрашивает, прежде чем отправить что-то адресату, которого никто не давал
can-guard-trusts = доверяет: { $names }
can-guard-approved = разрешено в этом разговоре: { $names }

## /undo

undo-nothing = Отменять нечего: в последнее время ни один ход не менял здесь файлов.
undo-busy = Ход ещё идёт. Дождитесь конца или отправьте `/stop`, а потом снова `/undo`.
undo-done = Отменяю ход от { $at }:
undo-restored = Восстановлено: { $names }
undo-removed = Удалено: { $names }
undo-changed-since = Не тронуто, потому что изменено позже: { $names }
undo-too-large = Отменить нельзя, нет копии (предел: { $file } МиБ на файл и { $all } МиБ всего): { $names }
undo-may-be-all = Не тронуто: возможно, это всё, что осталось от файла без копии: { $names }
undo-uncertain = Отменить нельзя: изменилось во время фоновой работы, и это могли быть вы: { $names }
undo-history = Не тронуты история репозитория и новый репозиторий с его файлами: { $names }
undo-cache = Не тронуто как папка с пакетами или результатами сборки: { $names }
undo-failed = Не удалось вернуть: { $names } ({ $cause })
undo-unwatched = Изменения программ отменить нельзя: в рабочей папке больше { $limit } файлов.
undo-interrupted = Одну из программ прервал перезапуск, и что она изменила, неизвестно.
undo-set-aside = Убранные версии неделю хранятся в `{ $folder }`
undo-more = и ещё { $count }
undo-only-files = Остальное не отменяется: сообщения, запросы к сайтам, заметки, задания и то, что программы сделали вне рабочей папки.

## During a turn

compacting = сжимаю переписку
pictures-too-heavy = Сервер модели { $model } не принимает такой тяжёлый запрос, поэтому она отвечает, не видя изображений.
message-cut = Ваше сообщение не помещается в контекст модели { $model }, поэтому она получила его без середины. Отправьте его по частям или выберите модель побольше: /model.
compaction-skipped = Не удалось сжать нашу прежнюю переписку. Она вся сохранена, но самую старую часть я сейчас могу не видеть.
fallback-answers = `{ $primary }` недоступна, поэтому пока отвечает запасная модель `{ $fallback }`.
primary-is-back = `{ $primary }` снова отвечает.
cut-off = [оборвано на пределе длины ответа]

## Why a turn has no answer

model-auth = Модель { $model } недоступна: ключ не задан или отклонён. Проверьте `apiKey` провайдера.
model-billing = Модель { $model } недоступна: на счёте нет средств. Пополните его или выберите другую: /model.
model-rate-limited = Модель { $model } недоступна: превышен лимит запросов. Повторите через минуту.
model-overflow = Это не помещается в контекст модели { $model }. Сократите сообщение, начните заново (/new) или исправьте `contextWindow`.
model-unavailable = Модель { $model } недоступна: её сервер не отвечает. Повторите позже.
model-timed-out = Модель { $model } не ответила вовремя. Повторите, пожалуйста.
model-rejected = Модель { $model } отклонила запрос. Может помочь /new или /model.
model-too-large = Сервер модели { $model } или посредник перед ним не принимает запрос такого размера. Отправьте меньше или поднимите предел у посредника.
model-no-room = Модель израсходовала предел ответа, ничего не сказав. Уменьшите размышления через /think либо увеличьте `maxTokens` или квоту.
model-unpriced = Я не вызвал { $model }: у { $account } есть денежная квота, а цена этой модели неизвестна. Владелец может добавить её в config.yaml, в долларах за миллион токенов:
model-gone = Модели { $model } больше нет в конфигурации. Выберите другую: /model.
model-empty = Модель вернула пустой ответ. Спросите, пожалуйста, ещё раз.
quota-spent = Извините, сейчас ответить не могу: квота исчерпана ({ $key } у `{ $account }`). Она обновится { $day } в 00:00, { $zone }.
prompt-too-large = Мои инструкции и инструменты занимают около { $tokens } токенов, и в окне модели { $model } ({ $window }) не остаётся места. Увеличьте `contextWindow`, сократите файлы рабочей папки или сузьте `tools.allow`.
out-of-steps = Я не закончил: достигнут предел шагов (`maxSteps`: { $limit }). Скажите «продолжай», и я продолжу.
looping = Я остановился: один и тот же вызов `{ $tool }` раз за разом не удаётся. Подробности покажет /why.
repeating = Я остановился: раз за разом повторял один и тот же вызов `{ $tool }`. Что было сделано, покажет /why. Напишите, если нужно продолжить.
agent-gone = Агент, который отвечал, удалён из конфигурации. Напишите, пожалуйста, ещё раз.
crashed = Я трижды аварийно завершился, работая над этим сообщением, и оставил его. Попробуйте иначе.
internal-error = Во время работы у меня что-то сломалось. Подробности в логе; попробуйте ещё раз.

## Alerts and jobs

seen-button = Понятно
quota-running-out = Квота { $key } у `{ $account }` { $percent ->
        [100] исчерпана
       *[other] заканчивается: израсходовано { $percent }%
    } ({ $amounts }). Она обновится { $day }.
config-mistake = В конфигурации ошибка, поэтому я работаю на последней исправной.
all-is-well = Всё в порядке.
nothing-new = Ничего нового.
reminder-done-button = Готово
reminder-later-button = Позже
reminder-postponed = Напомню ещё раз: { $until }.
reminder-unknown = Такого напоминания уже нет: на него ответили, или оно слишком старое.
reminder-bad-delay = Укажите срок от минуты до недели, например `/later 20m`.
message-failed = Сообщение «{ $words }» { $why }.
hook-failed = Вызов хука «{ $name }» не обработан: { $why }
job-message-failed = Сообщение «{ $words }» от «{ $name }» { $why }.
not-delivered = не удалось доставить в { $to }: { $why }
late = (с опозданием: срок был { $due })
job-keeps-failing = Задание `{ $name }` раз за разом не выполняется: { $why }. Буду пробовать реже и больше об этом не напишу. Подробности: `llmagent cron runs { $id }`.
job-failed = Задание `{ $name }` ({ $id }) не выполнено: { $why }. Само оно больше не запустится.
jobs-file-mistake = В `jobs.yaml` ошибка, поэтому задания остались прежними:
job-unreadable = Сохранённое задание `{ $id }` не читается и поэтому не запускается. Восстановите резервную копию или удалите его командой `llmagent cron remove { $id }` и добавьте заново.
mail-cannot-watch = Не могу следить за почтой: { $why }.
mail-watched-again = Я снова слежу за почтой.
mail-not-judged = Пришла почта, но разобрать её не удалось: { $why }. Буду пробовать ещё три дня.
mail-withheld = Почтовый сервер не отдаёт письмо { $id } ({ $why }). Остальные я читаю, а это буду пробовать ещё три дня.
mail-given-empty = письмо есть в списке, но приходит пустым
mail-hangs-up = на запросе этого письма он обрывает соединение
mail-bad-host = в `host` должно быть только имя сервера, например imap.example.org
mail-no-starttls = { $server } не поддерживает STARTTLS; укажите `starttls: false` и порт для TLS
mail-login-refused = { $host } отказал во входе ({ $words }); проверьте `user` и `password`, а также не нужен ли пароль приложения
mail-line-break = в `user` или `password` есть перенос строки
mail-no-folder = сервер не открывает папку { $folder } ({ $words }); проверьте `mailbox`
mail-bad-ca = `caFile` { $path } не годится: { $why }
mail-ca-too-large = он больше { $mib } МиБ; укажите PEM-файл самого удостоверяющего центра
mail-ca-empty = в нём нет сертификата PEM
mail-place-lost = Моя запись о почтовом ящике повреждена, поэтому я слежу за ним с этой минуты. Письма, пришедшие после прошлой проверки, не просмотрены.
mail-flood = Пришло слишком много писем сразу, смотрю только последние. Пропущено писем: { $count }.

## Why a job came to nothing

wake-source-off = служба { $source } не включена
wake-too-long = его текст больше { $kib } КиБ
wake-no-address = у получателя нет адреса ни в одном аккаунте из конфигурации
wake-no-model = модели { $model } нет в конфигурации
wake-no-agent = агента { $agent } нет в конфигурации
wake-maker-gone = агента { $agent }, который его создал, больше нет в конфигурации
wake-creator-shut-out = у его автора больше нет доступа
wake-creator-unknown = его автор неизвестен
wake-agent-forbidden = его автору недоступен агент { $agent }; для этого нужны `tools.agentToAgent` и инструмент `delegate`
wake-guest-to-other = задание гостя может писать только ему самому
wake-empty-checklist = в HEARTBEAT.md нет пунктов
wake-end-unknown = работа окончена, а отчёт о её исходе потерян
recipient-unknown = получатель — не контакт и не адрес вида telegram:1001
recipient-ambiguous = так зовут нескольких человек, укажите адрес
recipient-no-account = аккаунта { $account } нет в конфигурации

## Words that several reports use

label-agent = Агент
label-thinking = Размышления
label-model = Модель
label-session = Сессия
in-space = { $name }, пространство { $space }
milliseconds = { $count } мс
seconds = { $count } с

## /status

status-context = Контекст
status-tokens = { $used } из { $window } токенов ({ $percent }%)
context-parts = Последний запрос, в токенах
whoami-address = Адрес
whoami-group = Группа
status-state = Состояние
status-idle = свободен
status-working = работаю; сообщений в очереди: { $count }
status-asking = жду разрешения владельца
status-approvals = Запросы
status-undelivered = Не доставлено
status-background = В фоне
status-command = { $command }, с { $since } ({ $id })
outage-no-terminal = не открыт ни один `llmagent chat`
outage-wait = мессенджер просит подождать

## /usage

usage-title = Расход (часовой пояс { $zone })
usage-today = Сегодня
usage-month = За месяц
usage-agents = Агенты
usage-models = Модели
usage-channels = Каналы
usage-people = Люди
usage-quotas = Квоты
usage-spend = токенов: { $tokens }, { $cost }
usage-account = { $name }: сегодня { $today }; за месяц { $month }
usage-quota = { $account } { $key }: { $amounts }, обновится { $day }
usage-no-quota = нет

## /why

why-answered = Ход { $id }, { $at }: ответ за { $took }
why-unanswered = Ход { $id }, { $at }: { $outcome ->
        [running] ещё идёт
        [stopped] остановлен
        [model_failed] сбой модели
        [unknown_model] неизвестная модель
        [empty_reply] пустой ответ
        [quota_spent] квота исчерпана
        [prompt_too_large] промпт слишком велик
        [out_of_steps] кончились шаги
        [looping] зациклился
        [declined] отказ
        [agent_gone] агент удалён
        [repeating] повторы
        [undelivered] не доставлено
        [crashed] аварийно завершён
       *[internal_error] внутренняя ошибка
    }, прошло { $took }
why-asked = Вопрос
why-who = Кто
why-owner = владелец
why-guest = гость
why-terminal = терминал
why-console = консоль
why-api = HTTP API
why-route = Маршрут
why-default-agent = агент по умолчанию
why-chosen = вместо него выбран { $agent }
why-prompt = Промпт
why-prompt-parts = { $parts } (токены, оценка)
why-notes = Заметки
why-unheard = { $name } не ответил вовремя
why-skills = Навыки
why-steps = Шаги
why-purpose = { $purpose ->
        [summary] сжатие
        [speech] речь
        [tidying] уборка памяти
       *[image] изображение
    }
why-fault = { $fault ->
        [auth] ключ отклонён
        [billing] нет средств
        [rate-limited] лимит запросов
        [overflow] не помещается в окно
        [too-large] слишком много байтов
        [unavailable] сервер недоступен
        [timed-out] нет ответа вовремя
       *[rejected] запрос отклонён
    }
why-model-call = вход { $input }, выход { $output } · { $percent }% окна
why-answer = Ответ
why-failure = Сбой
why-undelivered = сообщение { $why }
why-total = Итого
why-tokens = токенов: на вход { $input } (из кэша { $cached }), на выход { $output }; { $cost }

## /can

can-not-admitted = { $person } не допущен в личный чат, и его сообщения оттуда не доходят до модели. В группе, где он допущен, его права покажет `/can`.
can-title-owner = Что может агент { $agent } (собеседник: { $person }, владелец)
can-title-guest = Что может агент { $agent } (собеседник: { $person }, гость)
can-tools = Можно
can-asks = С разрешения
can-cannot = Нельзя
can-files = Файлы
can-programs = Программы
can-network = Сеть
can-logins = Логины
can-contacts = Контакты
can-delegates = Поручает
can-as-owner = владельца здесь ничто не ограничивает
can-as-guest = есть у любого гостя
can-as-guest-in-part = гость читает только свои файлы и пишет только владельцу
can-not-for-guests = не для гостей
can-not-in-job = нет среди инструментов задания
can-denied = запрещено
can-allowed = разрешено
can-not-listed = нет в списке
can-ask = каждый вызов одобряет владелец
can-ask-for-input = владелец одобряет только ввод в программу
can-none = нет доступа
can-read = читает
can-write = читает и пишет
can-not-personal = кроме USER.md, MEMORY.md и memory/
can-no-sandbox-works = никакие: песочница здесь не работает. Установите bubblewrap или задайте sandbox.mode: off
can-for-up-to = { $programs }, не дольше { $seconds } с
can-any-program = любые другие с разрешения владельца
can-any-line = любая строка
can-skills-programs = и программы навыка, когда владелец его одобрит
can-sandbox = в песочнице { $sandbox }
can-programs-offline = без сети
can-programs-unguardable = без сети: на этой машине нельзя ограничить программу разрешёнными сайтами. sandbox.network: open открывает всю сеть
can-programs-open = со ВСЕЙ сетью, включая частные адреса
can-programs-public = с доступом к публичным сайтам, без частных и локальных адресов
can-programs-private = с доступом к публичным сайтам, а из частных: { $hosts }
can-programs-hosts = с доступом только к { $hosts }
can-caps = каждой не больше { $memory } памяти, процессов: { $processes }, файл до { $file }
can-background = в фоне одновременно: { $count }, не дольше { $minutes } мин
can-unconfined = БЕЗ песочницы: программе доступно всё, что доступно этому пользователю
can-public = публичные адреса
can-no-private = без частных и локальных адресов
can-private = а из частных: { $hosts }
can-proxy = через прокси { $proxy }
can-no-proxy = а напрямую: { $hosts }
can-search = поиск через { $engine }
can-no-web = нет веб-инструментов

## Faults

fault-began = ⚠ { $what }
fault-ended = ✓ Это прошло: { $what }
fault-down = { $name } не работает
fault-dying = { $name } постоянно падает
fault-account = { $account } не принимает сообщения
fault-core-gone = Ядро не отвечает, и сообщения ждут. Причину покажет `llmagent status` на сервере
fault-disk = Диск почти заполнен
fault-journal = Журнал недоступен, и сообщения ждут
fault-stuck = Сообщения не отправляются
fault-no-model = Агент { $agent } не получает ответа от модели
fault-jobs = Напоминания и задания не срабатывают
fault-backup = Резервные копии по расписанию не создаются или неполны
fault-mcp-login = MCP-серверу { $name } нужен вход
fault-embeddings = Память ищет только по словам: модель эмбеддингов отклоняет ключ
register-damaged = Моя запись о том, кто есть кто, была повреждена, поэтому я начал новую. У переименованных контактов теперь нет прежних заметок, заданий и файлов: восстановите `people.json` из резервной копии. Повреждённый файл: `{ $path }`; удалите его, когда закончите.
database-lost = База данных `{ $path }` пропала, поэтому я начал пустую. Если вы не убирали её сами, остановите llmagent и восстановите резервную копию.
no-owner = В настройках не указан владелец, поэтому у вас здесь только права гостя. Если это ваш помощник, добавьте в config.yaml строку:

## llmagent init

init-import = В { $folder } найден OpenClaw. Перенести его?
init-import-later = В { $folder } найден OpenClaw. Его перенесёт `llmagent import openclaw --replace`.
init-about-models = Укажите модель как ПРОВАЙДЕР/МОДЕЛЬ. Известные провайдеры: { $known }. Для своего сервера напишите local/МОДЕЛЬ.
init-model = Модель
init-wrong-model = Напишите ПРОВАЙДЕР/МОДЕЛЬ, например ollama/qwen3.
init-base-url = Адрес её API, например http://127.0.0.1:8080/v1
init-wrong-url = Адрес должен начинаться с http:// или https://.
init-api-key = Ключ API (пусто, если не нужен)
init-telegram-token = Токен бота Telegram от @BotFather (пусто — пропустить)
init-wrong-token = Токен выглядит так: 123456:буквы.
init-telegram-user = Ваш числовой id в Telegram (пусто — привязать позже)
init-wrong-number = Нужны только цифры.
init-telegram-proxy = Прокси для Telegram, например socks5h://127.0.0.1:1080 (пусто — без прокси)
init-wrong-proxy = Напишите socks5h://ХОСТ:ПОРТ или http://ХОСТ:ПОРТ.
init-vk-token = Токен сообщества VK (пусто — пропустить)
init-vk-group = Числовой id сообщества
init-vk-user = Ваш числовой id в VK (пусто — привязать позже)
init-others = Какие ещё мессенджеры настроить: discord, slack, whatsapp (пусто — никакие)
init-wrong-others = Напишите что-то из этого: discord, slack, whatsapp.
init-discord-token = Токен бота Discord (пусто — пропустить)
init-discord-user = Ваш числовой id в Discord (пусто — привязать позже)
init-slack-token = Токен бота Slack, xoxb-… (пусто — пропустить)
init-slack-app-token = Токен приложения Slack для Socket Mode, xapp-…
init-slack-user = Ваш id участника в Slack (пусто — привязать позже)
init-wrong-member = Id участника выглядит так: U012AB3CD.
init-whatsapp-user = WhatsApp подключается неофициально, и номер агента могут заблокировать. Номер, с которого пишете вы (пусто — пропустить)
init-wrong-phone = Напишите номер с кодом страны, например +79001234567.
init-next-whatsapp = Номер агента в WhatsApp привяжет `llmagent channels login whatsapp`.
init-timezone = Часовой пояс, например Europe/Moscow (пусто — как на этой машине)
init-wrong-zone = Такого пояса нет. Напишите его латиницей как Регион/Город.
init-search = Поиск в интернете: duckduckgo (без ключа) или адрес вашего SearXNG (пусто — без поиска)
init-wrong-search = Напишите duckduckgo или адрес, который начинается с http:// или https://.
init-tidy = Наводить порядок в памяти? Когда разговор затихает, ещё один вызов модели записывает важные факты и убирает устаревшие.
init-console = Включить консоль? Это страница на этой машине: в ней можно переписываться и видеть, что агент делает и почему.
init-next-console = Консоль открывает `llmagent dashboard`.
init-trying = Проверяю модель...
init-save-anyway = Всё равно сохранить настройки?
init-not-written = ничего не записано; исправьте это или добавьте --no-check
init-wrote = Записан { $config }, рабочая папка — { $workspace }.
init-next-chat = Поговорить можно через `llmagent chat`.
init-next-up = `llmagent up` запустит каналы.
init-next-compose = Запустите `docker compose up -d`. Затем `llmagent doctor --probe` проверит каналы.
init-next-pairing = Потом напишите боту и выполните `llmagent pairing approve КОД --contact me` с кодом, который он пришлёт.
