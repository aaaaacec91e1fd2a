//! Word lists. Stored terms depend on them, so a change here reaches only what is indexed afterwards.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

const FILLERS: &str = "a about after again all also am an and any are as at be because been before being both but by \
    can could d did didn do does doesn doing don during each for from had has have having he her here hers him his \
    how i if in into is isn it its just kind ll m many me might more most much my no nor not of on once only or other \
    our out over re s shall she should so some such t than that the their them then there these they this those \
    through to too type under until up us ve very was we were what when where which while who whom whose why will \
    with would you your hi hello hey thanks thank please ok okay yes remember remind \
    а без бы был была были было быть в вам вас ваш ведь во вот все всего всех вы где да для до его ее ей ему если \
    есть еще ею же за зачем здесь и из или им их к как какая какие каким каких какого какое какой каком какую кем ко \
    когда кого ком кому кто куда ли либо меня мне мной мое моего моей моем моему мои моих мой мою моя мы на над надо \
    нам нас наш наша наше нашего нашей нашем наши нашу не него нее ней нем нет ни нибудь них но ну о об он она они \
    оно от откуда очень по под почему при про с свое своей свои свой свою себе себя сколько со так такое такой там \
    твой те тебе тебя тем то того тоже только том тот тут ты у уже чего чей чем чему через что чтобы чья эта эти \
    этим этих это этого этой этом этот эту я можно нужно привет здравствуй здравствуйте спасибо пожалуйста ок ладно \
    хорошо напомни подскажи скажи расскажи помнишь запомни";

const SMALL_TALK: &str = "good great nice cool fine well morning afternoon evening night day bye goodbye see later \
    going things doing sup howdy yo lot sure got right alright hiya welcome cheers wow lol \
    доброе добрый доброй доброго утро утра день дня вечер вечера ночи спокойной дела делишки жизнь поживаешь нового \
    пока свидания встречи завтра приветствую приветик здорово здрасте хай салют благодарю большое огромное спс ага угу \
    окей понятно понял поняла ясно отлично супер класс круто молодец давай конечно нормально снова";

/// The regular form, then those that no stemmer leads to it.
const IRREGULAR: &str = "go went gone; buy bought; win won; meet met; make made; take took taken; get got gotten; \
    give gave given; see saw seen; write wrote written; run ran; feel felt; find found; lose lost; begin began begun; \
    come came; eat ate eaten; draw drew drawn; teach taught; tell told; say said; think thought; bring brought; \
    build built; send sent; spend spent; keep kept; hold held; pay paid; sell sold; choose chose chosen; \
    drive drove driven; fly flew flown; grow grew grown; know knew known; hear heard; sing sang sung; \
    break broke broken; speak spoke spoken; sleep slept; swim swam; wear wore worn; catch caught; drink drank; \
    child children kid kids; person people; mother mom mum; father dad; wife wives; woman women; man men; tooth teeth; \
    ребенок дети детей детям детьми детях; человек люди людей людям людьми; мама мать матери матерью; \
    папа отец отца отцу отцом отце; дочь дочери дочерью дочка дочки дочке дочку дочкой; сын сыновья сыновей; \
    друг друзья друзей друзьям друзьями; день дня дню днем дне дни дней; год лет; имя имени именем; время времени; \
    пес пса псу псом; идти иду идет идем идут шел шла шли; ехать еду едет едем едут; пить пью пьет пьем пьют; \
    брать беру берет берем взял взяла взяли взять; звать зовут; спать сплю спит; любить люблю; купить куплю; \
    платить плачу; писать пишу пишет; ходить хожу";

pub fn is_filler(word: &str) -> bool {
    static SET: LazyLock<HashSet<&str>> = LazyLock::new(|| FILLERS.split(' ').collect());
    SET.contains(word)
}

pub(super) fn is_small_talk(word: &str) -> bool {
    static SET: LazyLock<HashSet<&str>> = LazyLock::new(|| SMALL_TALK.split(' ').collect());
    SET.contains(word)
}

pub(super) fn regular_form(word: &str) -> &str {
    static FORMS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let groups = IRREGULAR.split("; ").filter_map(|group| group.split_once(' '));
        groups.flat_map(|(regular, others)| others.split(' ').map(move |other| (other, regular))).collect()
    });
    FORMS.get(word).copied().unwrap_or(word)
}
