## Every page

section-chat = Чат
section-overview = Обзор
section-why = Почему
section-can = Права
section-memory = Память
section-jobs = Задания
section-spending = Расходы
frame-skip = К содержимому
frame-sections = Разделы
frame-preferences = Настройки
frame-language = Язык
frame-theme = Тема
frame-theme-name = { $theme ->
        [light] Светлая
        [dark] Тёмная
       *[other] Авто
    }
frame-sign-out = Выйти
frame-offline = Консоль не отвечает. Пробую снова.
error-absent = { $name } не запущен. Страница обновится, когда он вернётся; причину покажет «llmagent status».
error-silent = { $name } не ответил вовремя. Причину покажет «llmagent status».
error-refused = Не получилось: { $why }
error-no-page = Такой страницы нет
error-no-page-next = Выберите раздел в меню.
agent = Агент
person = Собеседник
owner = владелец
guest = гость
cost = Стоимость
failed = сбой
search = Найти
older = Раньше
nothing-found = Ничего не найдено
nothing-found-next = Попробуйте меньше слов или другие.
outside-text = чужой текст: { $origin }
place-console = консоль
place-terminal = терминал
outcome = { $outcome ->
        [answered] отвечено
        [running] в работе
        [stopped] остановлено
        [undelivered] не доставлено
        [model_failed] сбой модели
        [quota_spent] квота исчерпана
        [out_of_steps] кончились шаги
        [empty_reply] пустой ответ
       *[other] { $outcome }
    }

## Figures

decimal-mark = ,
thousands = { $number } тыс.
millions = { $number } млн
kibibytes = { $number } КиБ
mebibytes = { $number } МиБ
milliseconds = { $number } мс
seconds = { $number } с
under-a-minute = меньше минуты
minutes = { $number } мин
hours = { $number } ч
days = { $number } дн.
tokens = токенов: { $number }
day = { $day } { $month ->
        [1] янв.
        [2] февр.
        [3] марта
        [4] апр.
        [5] мая
        [6] июня
        [7] июля
        [8] авг.
        [9] сент.
        [10] окт.
        [11] нояб.
       *[other] дек.
    }

## Signing in

signin = Войти
signin-token = Токен
signin-how = Выполните `llmagent dashboard` и откройте ссылку. Или введите значение `web.token`.
signin-stale = Эта ссылка уже использована или устарела. Получите новую.
signin-wrong = Токен не подходит.
signin-too-many = Слишком много неверных токенов. Подождите минуту или войдите по ссылке.

## Chat

chat-session = сессия { $name }
chat-log = Сообщения
chat-earlier = Более ранние сообщения
chat-latest = К последним сообщениям
chat-current = Текущая сессия
chat-new = Новая сессия
chat-not-own = Это другой разговор, здесь его можно только читать.
chat-attach = Прикрепить файлы
chat-remove-file = Убрать
chat-placeholder = Напишите сообщение
chat-message = Сообщение
chat-send = Отправить
chat-stop = Остановить
chat-empty = В этой сессии пока пусто
chat-empty-next = Напишите что-нибудь или перетащите сюда файл. Список команд: `/help`.
chat-working = Работаю
chat-why = Почему?
chat-summary = Старые сообщения модель теперь видит в пересказе
chat-file-lost = Файл { $name } не дошёл. Попросите прислать его снова.
chat-limits = в сообщении может быть до { $text } КиБ текста и до { $files } файлов по { $size } МиБ.
chat-broke-off = загрузка оборвалась. Отправьте ещё раз.
sessions = Сессии
sessions-search = Поиск по всем разговорам
sessions-entries = { $number ->
        [one] { $number } запись
        [few] { $number } записи
       *[other] { $number } записей
    }
sessions-empty = Сессий пока нет
sessions-empty-next = Напишите что-нибудь в чате.

## Approvals

approval = { $agent } просит разрешения на { $tool } для { $person }
pairing = { $address } хочет говорить с { $agent }
pairing-code = код
approve = Разрешить
approve-always = Всегда
deny = Отказать
until = до

## Overview

overview-verdict = { $number ->
        [0] Все службы в порядке
       *[other] Требуют внимания: { $number }
    }
overview-turns = Ходов в работе
overview-waiting = Ждут очереди
overview-approvals = Ждут разрешения
overview-unsent = Ждут отправки
overview-services = Службы
overview-channels = Каналы
overview-jobs = Ближайшие задания
overview-delivery = Доставка
overview-background = Программы в фоне
state-well = в порядке
state-troubled = есть проблема
state-starting = запускается
state-faulty = не работает
state-down = не отвечает
state-unknown = не отчитывается
overview-up = работает { $span }
overview-down-next = Причину покажет `llmagent logs`.
overview-restart = Перезапустить
overview-no-channels = Мессенджеры не подключены
overview-no-channels-next = Добавьте их в раздел `channels` файла config.yaml.
overview-last-poll = последний ответ:
overview-connected = на связи
overview-cut-off = нет связи
overview-all-delivered = Всё доставлено.
overview-since = ждёт с
overview-queue = в очереди: { $number }
overview-undelivered = не доставлено
doctor = Проверка
doctor-well = Замечаний нет.
doctor-running = Проверяю
doctor-again = Проверить снова

## Why

turns = Последние ходы
turns-empty = Ходов пока не было
turns-empty-next = Спросите что-нибудь в чате, и здесь появится разбор ответа.
turns-no-words = (без слов)
turns-woken = задание или хук
why-took = Время
why-steps = модель: { $models }, инструменты: { $tools }
why-input = Токены на входе
why-output = Токены на выходе
why-cached = { $share } из кеша
why-timeline = По шагам
why-exchange = Вопрос и ответ
why-notes = Что вспомнилось
why-route = Маршрут
why-prompt = Состав запроса, в токенах
why-who = От кого
why-default-agent = агент по умолчанию
why-chosen = вместо него выбран { $agent }
why-session = Сессия
why-in-space = { $name }, пространство { $space }
why-skills = Навыки
why-turn = Ход
why-no-notes = Ничего.
why-unheard = { $name } не успел дать заметки.
why-no-steps = Ни модель, ни инструменты не вызывались.
why-purpose = { $purpose ->
        [summary] пересказ
        [image] картинка
        [speech] речь
        [tidying] порядок в памяти
       *[other] { $purpose }
    }
why-fault = { $fault ->
        [auth] ключ отклонён
        [billing] нет средств
        [rateLimited] лимит запросов
        [overflow] не помещается в окно
        [tooLarge] слишком много байтов
        [unavailable] сервер недоступен
        [timedOut] нет ответа вовремя
       *[other] запрос отклонён
    }
why-tokens = вход { $input }, выход { $output }
why-window = { $share } окна
why-request = Точный запрос
why-request-gone = этого запроса нет. Запросы хранятся 14 дней, а показываются последние 3 МиБ хода.
why-guard = защита, { $about }: { $reason ->
        [trusted] доверенный адресат
        [approved-earlier] разрешено ранее
        [quoted] адрес был в тексте
        [own-words] только слова собеседника
        [named] назван в просьбе
        [approved] был вопрос, разрешено
        [denied] был вопрос, не разрешено
        [unattended] отказано, спросить некого
       *[other] решено
    }
why-arguments = Аргументы
why-result = Результат

## Can

can-me = Я, в консоли
can-free = Можно
can-asks = С разрешения
can-denied = Нельзя
can-rules = По каким правилам
can-paired = Допущенные по коду
can-nobody-paired = Таких пока нет
can-nobody-paired-next = Незнакомец, написавший боту, получает код, а его запрос появляется на этой странице.

## Memory

memory-off = Память выключена
memory-off-next = Уберите `memory.enabled: false` из config.yaml.
memory-empty = Пока ничего не запомнено
memory-empty-next = Скажите в чате: «Запомни, что я не ем орехи».
memory-space = Пространство
memory-kind = Что показывать
memory-notes = Заметки
memory-history = С устаревшими
memory-conversations = С разговорами
memory-search = Поиск по памяти
memory-source = { $source ->
        [note] заметка
        [tidying] итог уборки
        [profile] профиль
        [conversation] разговор
        [import] импорт
       *[other] { $source }
    }
memory-audience = { $audience ->
        [shared] для всех
        [owners] для владельцев
       *[other] для { $whose }
    }
memory-retired = устарело
memory-restore = Вернуть
memory-correct = Исправить
memory-save = Сохранить
memory-forget = Забыть
memory-forget-for-good = Забыть навсегда

## Jobs

jobs-off = Планировщик выключен
jobs-off-next = Уберите `scheduler.enabled: false` из config.yaml.
jobs-empty = Ничего не запланировано
jobs-empty-next = Скажите в чате: «Каждое утро в 8 присылай погоду».
jobs-once = один раз
jobs-runs = Прошлые запуски
jobs-paused = на паузе
jobs-failures = сбоев подряд: { $number }
jobs-next = следующий раз:
jobs-source = источник: { $source }
jobs-kind = { $kind ->
        [reminder] напоминание
        [heartbeat] обход
       *[other] поручение
    }
jobs-run = Запустить
jobs-pause = Пауза
jobs-resume = Возобновить
jobs-remove = Удалить
jobs-remove-for-good = Удалить насовсем
jobs-outcome = { $outcome ->
        [running] в работе
        [sent] отправлено
        [quiet] без новостей
        [failed] сбой
        [refused] отказано
        [missed] пропущено
        [skipped] не начато
        [stopped] остановлено
       *[other] неизвестно
    }

## Spending

spending-unit = Единицы
spending-in-dollars = В долларах
spending-in-tokens = В токенах
spending-today = Сегодня
spending-month = В этом месяце
spending-period = За { $number } дней
spending-cached = Из кеша
spending-cached-of = от всего входа
spending-empty = Расходов пока нет
spending-empty-next = Спросите что-нибудь в чате. Здесь учитывается каждый вызов модели.
spending-by-day = По дням
spending-by-model = По моделям
spending-by-agent = По агентам
spending-quotas = Квоты
spending-no-quotas = Квоты не заданы
spending-no-quotas-next = `llmagent config set agents.defaults.quota.dailyCost 1` ограничит расход долларом в день.
spending-resets = { $period ->
        [day] на день
       *[other] на месяц
    }, до { $day }
