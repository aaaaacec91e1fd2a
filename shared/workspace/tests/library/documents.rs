use std::io::Cursor;

use image::{GenericImageView, ImageFormat, Rgba, RgbaImage};

use super::*;

fn encoded(image: RgbaImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

#[tokio::test]
async fn a_russian_pdf_gives_its_text_page_by_page() {
    let bench = Bench::new();
    let received = bench.receive("договор", "application/octet-stream", &fixture("lease.pdf")).await;
    assert_eq!((received.path.as_str(), received.pictures.len()), ("inbox/договор.pdf", 0));
    has(&received.text.unwrap(), "Арендная плата составляет 42 000 рублей");
    let second = bench.ok("read", json!({"path": received.path, "offset": 2})).await;
    assert!(
        second
            .starts_with("<outside source=\"inbox/договор.pdf\">\n[Page 2 of 2]\nКлючи передаёт соседка Фёкла Щукина"),
        "{second}"
    );
    has(&bench.fails("read", json!({"path": received.path, "offset": 3})).await, "has 2 pages");
}

#[tokio::test]
async fn a_scanned_page_becomes_a_picture_and_a_missing_poppler_is_named() {
    let mut bench = Bench::new();
    let received = bench.receive("scan.pdf", "application/pdf", &fixture("scan.pdf")).await;
    has(&received.text.unwrap(), "a scan, attached as picture 1");
    let page = image::load_from_memory(&received.pictures[0].bytes).unwrap().into_luma8();
    assert!(page.height() > page.width() && page.iter().any(|shade| *shade < 100), "the page has ink on it");

    let bare = bench.folder.path().join("without-poppler");
    put(&bare, format!("#!/bin/sh\nPATH=/nowhere exec '{CHILD}' \"$@\"\n"));
    fs::set_permissions(&bare, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    bench.toolkit = bench.toolkit.with_child(bare);
    has(&bench.fails("read", json!({"path": received.path})).await, "install `poppler-utils`");
}

#[tokio::test]
async fn a_picture_is_made_fit_for_a_model() {
    let bench = Bench::new();
    let small = encoded(RgbaImage::from_pixel(8, 8, Rgba([1, 2, 3, 255])), ImageFormat::Png);
    assert_eq!(bench.receive("a.jpg", "image/jpeg", &small).await.pictures[0].bytes, small);
    bench.put("wide.webp", encoded(RgbaImage::new(3136, 40), ImageFormat::WebP));
    let picture = bench.call("read", json!({"path": "wide.webp"})).await.pictures.remove(0);
    let shown = image::load_from_memory(&picture.bytes).unwrap();
    assert_eq!(
        (picture.mime.as_str(), shown.dimensions(), shown.get_pixel(5, 5).0),
        ("image/jpeg", (1568, 20), [255; 4])
    );
}

#[tokio::test]
async fn what_cannot_be_read_is_saved_and_explained() {
    let bench = Bench::new();
    let png = encoded(RgbaImage::new(64, 64), ImageFormat::Png);
    let cases: [(&[u8], _, _); 5] = [
        (&fixture("lease.pdf")[..900], "application/pdf", "damaged"),
        (&png[..60], "image/png", "damaged"),
        (b"OggS\0\x02\0\0", "audio/ogg", "sound and video"),
        (&fixture("office/lease.docx")[..900], "", "damaged"),
        (&fixture("office/lease.doc"), "application/msword", "save it as DOCX"),
    ];
    for (bytes, mime, why) in cases {
        let received = bench.receive("file", mime, bytes).await;
        has(&received.unreadable.unwrap().to_string(), why);
        assert_eq!(fs::read(bench.path(&received.path)).unwrap(), bytes);
    }
}

/// LibreOffice wrote these files.
#[tokio::test]
async fn office_files_keep_their_words_numbers_tables_and_dates() {
    let bench = Bench::new();
    let lease = [
        "# Договор аренды № 17",
        "Арендодатель передаёт",
        "~~50 000~~ 45 000",
        "2. Подписать акт",
        "- Холодильник",
        "| Итого |  | 65 000 |",
        "Срок продлевается",
    ];
    let talk = ["[Slide 2 of 12]", "[Speaker's notes]", "| Q2 | 150 |"];
    let costs = ["[Sheet “Plan”]", "| 2026-03-05 | 2026-03-05 14:30:00 | 09:15:00 | 0.125 | 45000.5 |"];
    for (names, parts) in [
        ("lease.docx lease.odt", &lease[..]),
        ("talk.pptx talk.odp", &talk),
        ("costs.xlsx costs.xls costs.ods", &costs),
    ] {
        for name in names.split(' ') {
            let text = bench.receive(name, "", &fixture(&format!("office/{name}"))).await.text.unwrap();
            parts.iter().for_each(|part| has(&text, part));
        }
    }
}

/// One A4 page, with no table of its objects, which a viewer does without. `extra` is object 3, and 4 is an image.
fn small_pdf(drawing: &str, extra: &str) -> Vec<u8> {
    let stream = |facts: &str, data: &str| format!("<<{facts}/Length {}>>\nstream\n{data}\nendstream", data.len());
    let fonts = "/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>";
    let image = "/Subtype/Image/Width 80/Height 120/ColorSpace/DeviceGray/BitsPerComponent 8";
    let objects = [
        format!("<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[3 0 R]/NeedAppearances true/DR<<{fonts}>>>>>>"),
        "<</Type/Pages/Count 1/Kids[5 0 R]>>".into(),
        extra.into(),
        stream(image, &"0z".repeat(80 * 60)),
        format!(
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Annots[3 0 R]/Contents 6 0 R/Resources<<{fonts}/XObject<</I 4 0 R>>>>>>"
        ),
        stream("", drawing),
    ];
    let body: String =
        (1..).zip(objects).map(|(number, object)| format!("{number} 0 obj\n{object}\nendobj\n")).collect();
    format!("%PDF-1.5\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n").into()
}

#[tokio::test]
async fn a_pdf_gives_its_form_values_and_a_stamp_leaves_a_scan_a_scan() {
    let bench = Bench::new();
    let field = "<</Subtype/Widget/FT/Tx/T(seat)/V(B-12)/F 4/Rect[200 500 300 520]/DA(/F 10 Tf)>>";
    let form = bench.receive("a.pdf", "", &small_pdf("BT /F 10 Tf 90 505 Td (Seat:) Tj ET", field)).await;
    has(&form.text.unwrap(), "B-12");
    let stamp = format!("BT /F 5 Tf 20 9 Td ({}) Tj ET", "Signed with a key. ".repeat(8));
    for (size, pictures) in [("595 0 0 842", 1), ("40 0 0 60", 0)] {
        let page = small_pdf(&format!("q {size} 0 0 cm /I Do Q {stamp}"), "<<>>");
        assert_eq!(bench.receive("b.pdf", "", &page).await.pictures.len(), pictures, "{size}");
    }
    has(&bench.receive("c.pdf", "", &small_pdf("", "<<>>")).await.text.unwrap(), "blank");
}
