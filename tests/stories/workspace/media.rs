use std::io::Cursor;

use llmagent_tests::{
    repository,
    telegram::{Upload, Writing},
};

use super::*;

const SEEING: &str =
    "channels: {telegram: {}}\nmodels: {providers: {fake: {models: [{id: model, input: [text, image]}]}}}";

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(repository().join("tests/fixtures").join(name)).unwrap()
}

fn photo(shade: u8) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image::RgbImage::from_pixel(64, 48, [shade, 0, 0].into()).write_to(&mut bytes, image::ImageFormat::Jpeg).unwrap();
    bytes.into_inner()
}

fn inbox(stack: &Stack) -> Vec<Vec<u8>> {
    let files = std::fs::read_dir(stack.path("workspace/inbox")).unwrap();
    files.map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect()
}

#[tokio::test]
async fn a_russian_pdf_a_scan_and_an_album_each_get_one_turn() {
    let stack = Stack::start(SEEING).await;
    let chat = stack.telegram.user(OWNER);
    stack.model.will_say("42 000.").will_say("Договор.").will_say("Три фото.");

    chat.sends_files("Сколько платить?", [Upload::document("Договор.pdf", fixture("lease.pdf"))]);
    assert_eq!(chat.next_reply().await, "42 000.");
    let request = stack.model.last_request();
    ["Сколько платить?", "inbox/Договор.pdf", "42 000 рублей", "Фёкла Щукина"]
        .iter()
        .for_each(|it| has(&request.last_user_text(), it));
    assert!(request.images().is_empty());

    chat.sends_files("", [Upload::document("scan.pdf", fixture("scan.pdf"))]);
    assert_eq!(chat.next_reply().await, "Договор.");
    assert_eq!(stack.model.last_request().images(), ["image/jpeg"]);

    chat.asks("/new").await;
    let album = [10, 120, 240].map(photo);
    chat.sends_files("Что тут?", album.clone().map(Upload::photo));
    assert_eq!(chat.next_reply().await, "Три фото.");
    assert_eq!(stack.model.last_request().images().len(), 3);
    assert!(album.iter().all(|photo| inbox(&stack).contains(photo)));

    has(&chat.asks("Спасибо").await, "echo:");
    assert_eq!(stack.model.requests().len(), 4);
}

#[tokio::test]
async fn a_model_that_cannot_see_gets_the_image_models_description() {
    let stack = Stack::start("channels: {telegram: {}}").await;
    let chat = stack.telegram.user(OWNER);
    chat.sends_files("", [Upload::photo(photo(1))]);
    has(&chat.next_reply().await, "imageModel");

    let models = "models: {providers: {fake: {models: [{id: model}, {id: eyes, input: [text, image]}]}}}";
    stack.edit_config(&format!("{models}\nagents: {{defaults: {{imageModel: fake/eyes}}}}")).await;
    stack.model.will_say("A red square.").will_say("It is red.");
    chat.sends_files("Which colour?", [Upload::photo(photo(250))]);
    assert_eq!(chat.next_reply().await, "It is red.");
    let [looking, answering] = &stack.model.requests()[..] else { panic!("two requests are expected") };
    assert_eq!((looking.model(), looking.images().len()), ("eyes", 1));
    assert_eq!((answering.model(), answering.images().len()), ("model", 0));
    has(&answering.last_user_text(), "A red square.");
}

#[tokio::test]
async fn what_cannot_be_read_is_answered_and_harms_nothing() {
    let stack = Stack::start(SEEING).await;
    let chat = stack.telegram.user(OWNER);
    chat.sends(Writing { voice: true, ..Writing::default() });
    has(&chat.next_reply().await, "voice");
    let files = [
        (Upload::document("broken.pdf", &fixture("lease.pdf")[..900]), "damaged"),
        (Upload::document("broken.jpg", &photo(9)[..40]), "damaged"),
        (Upload::document("huge.bin", vec![0; 21 << 20]), "20 M"),
    ];
    for (file, why) in files {
        chat.sends_files("", [file]);
        has(&chat.next_reply().await, why);
    }
    assert!(stack.model.requests().is_empty());
    has(&chat.asks("Привет").await, "echo:");
    assert!(stack.model.last_request().images().is_empty());
}

#[tokio::test]
async fn files_come_from_the_terminal_and_the_workspace() {
    let stack = Stack::start(SEEING).await;
    std::fs::write(stack.user_folder().join("список.txt"), "\u{feff}хлеб\r\nсыр\r\n").unwrap();
    std::fs::write(stack.user_folder().join("a.jpg"), photo(7)).unwrap();
    stack.cli(&["ask", "--file", "список.txt", "--file", "a.jpg", "Что купить?"]).await.ok();
    let request = stack.model.last_request();
    has(&request.last_user_text(), "хлеб\nсыр");
    assert_eq!((request.images().len(), inbox(&stack).len()), (1, 2));

    stack.ask("/new").await;
    stack.write("workspace/scan.pdf", fixture("scan.pdf"));
    has(&result_of(&stack, "read", json!({"path": "scan.pdf"})).await, "a scan");
    assert_eq!(stack.model.last_request().images(), ["image/jpeg"]);
}

#[tokio::test]
async fn the_agent_sends_back_files_from_its_workspace_and_no_others() {
    let stack = Stack::start(SEEING).await;
    let chat = stack.telegram.user(OWNER);
    repeat_results(&stack);
    for upload in [
        Upload::document("Договор.pdf", fixture("lease.pdf")),
        Upload { name: "a.jpg".into(), ..Upload::photo(photo(3)) },
    ] {
        stack.write(format!("workspace/{}", upload.name), &upload.bytes);
        stack.model.will_call("message", json!({"target": "here", "message": "Вот", "media": upload.name}));
        chat.writes("Пришли файл.");
        let arrived = |file: &Upload| file.bytes == upload.bytes && file.photo == upload.photo;
        chat.until("the file arrives", |shown| shown.iter().any(|message| message.files.iter().any(arrived))).await;
        while !chat.next_reply().await.starts_with("result: Queued") {}
    }
    stack.model.will_call("message", json!({"target": "here", "message": "", "media": "../config.yaml"}));
    has(&chat.asks("И конфиг.").await, "out of reach");
    let sent: Vec<_> = chat.shown().into_iter().flat_map(|message| message.files).collect();
    assert_eq!((sent.len(), sent[0].name.as_str()), (2, "Договор.pdf"));
}
