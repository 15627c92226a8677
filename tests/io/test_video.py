"""Limen's frames against those of the `ffmpeg` program, on clips that it made."""

import json
import shutil
import struct
import subprocess

import av
import numpy as np
import pytest

from limen.errors import InputError
from limen.io import VIDEO_SUFFIXES, Frame, read_frames, video_length, write_clip

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg on PATH")

PATTERN = "-f lavfi -i testsrc2=s=96x64:r=25:d=1"
LONGER = "-f lavfi -i testsrc2=s=96x64:r=25:d=4 -g 12"
RED = (220, 30, 30)
# The mean difference from ffmpeg's pixels, in grey levels, that any one frame may have.
TOLERANCE = 1.5


def ffmpeg(*arguments, program="ffmpeg"):
    words = [w for a in arguments for w in (a.split() if isinstance(a, str) else [a])]
    return subprocess.run([program, "-v", "error", *words], check=True, capture_output=True).stdout


def shown_by_ffmpeg(file, filters="null"):
    """Return the frames, with the display matrix and edit list applied."""
    pictures = "-fps_mode passthrough -f image2pipe -c:v ppm -pix_fmt rgb24 -"
    data = ffmpeg("-i", file, "-vf", filters, pictures)
    _, width, height = data.split(maxsplit=3)[:3]
    size = 3 * int(width) * int(height)
    rows = np.frombuffer(data, np.uint8).reshape(-1, size + len(width + height) + 9)
    return rows[:, -size:].reshape(-1, int(height), int(width), 3)


def times_by_ffmpeg(file):
    lines = ffmpeg("-i", file, "-an -fps_mode passthrough -enc_time_base 1/90000 -f framecrc -")
    stamps = [int(line.split(b",")[2]) for line in lines.splitlines() if line[:1] != b"#"]
    return (np.array(stamps) - stamps[0]) / 90_000


def assert_as_ffmpeg(file, filters="null", tolerance=TOLERANCE):
    frames, expected = list(read_frames(file)), shown_by_ffmpeg(file, filters)
    pixels = np.array([frame.pixels(colour=True) for frame in frames], float)
    assert pixels.shape == expected.shape
    assert np.abs(pixels - expected).mean(axis=(1, 2, 3)).max() <= tolerance
    np.testing.assert_allclose([frame.time for frame in frames], times_by_ffmpeg(file), atol=1e-3)
    assert frames[0].pixels().shape == expected.shape[1:3]
    return frames


UNEVEN = r"-vf select=lt(n\,5)+not(mod(n\,4)) -fps_mode vfr"
CLIPS = [
    *((kind, "-c:v libx264 -bf 3") for kind in ("mp4", "mov", "mkv", "avi", "ts", "m2ts", "flv")),
    *((kind, f"-c:v libx264 -bf 3 {UNEVEN}") for kind in ("mp4", "mkv", "ts")),
    ("avi", "-c:v mpeg4 -bf 2"),
    ("avi", "-c:v mjpeg"),
    ("avi", "-c:v rawvideo -pix_fmt bgr24"),
    ("mpg", "-c:v mpeg2video -bf 2"),
    ("mxf", "-c:v mpeg2video"),
    ("wmv", "-c:v wmv2"),
    ("ogv", "-c:v libtheora"),
    ("webm", f"-c:v libvpx-vp9 -deadline realtime {UNEVEN}"),
    ("mp4", "-c:v libx265 -preset ultrafast -x265-params log-level=0"),
    ("mkv", "-c:v ffv1 -pix_fmt gray"),
    ("mp4", "-c:v libx264 -vf scale=95:63,setsar=1 -pix_fmt yuv444p"),
    ("mp4", "-c:v libx264 -colorspace bt709 -color_primaries bt709 -color_trc bt709"),
    ("mp4", "-c:v libx264 -colorspace smpte170m -color_range pc"),
    ("mkv", "-c:v libx264 -color_trc log100"),
    ("mp4", "-c:v libx264 -output_ts_offset 7"),
]


@pytest.mark.parametrize(("suffix", "options"), CLIPS)
def test_frames_match_ffmpegs_in_number_time_and_pixels(tmp_path, suffix, options):
    ffmpeg(PATTERN, options, file := tmp_path / f"a.{suffix}")
    assert file.suffix in VIDEO_SUFFIXES
    last = assert_as_ffmpeg(file)[-1]
    if "vfr" not in options:
        assert last.time + last.duration == pytest.approx(1)


def assert_seeks_exactly(file, starts=(0.01, 1.5, 2.48, 3.3, 9)):
    def seen(frames):
        return [(frame.time, frame.duration, frame.pixels().tobytes()) for frame in frames]

    whole = seen(read_frames(file))
    for start_s in starts:
        assert seen(read_frames(file, start_s=start_s)) == [f for f in whole if f[0] >= start_s]
    assert video_length(file) == whole[-1][0] + whole[-1][1]


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        *CLIPS,
        ("mp4", "-c:v libx264 -x264-params open-gop=1:b-adapt=0"),
        ("mp4", "-c:v libx264 -x264-params intra-refresh=1"),
        ("mts", "-c:v libx264 -vf setfield=tff -flags +ildct+ilme"),
        ("avi", "-c:v libxvid -bf 2"),
        ("vob", "-c:v mpeg2video -bf 2 -vf setfield=tff -flags +ildct+ilme"),
    ],
)
def test_a_read_from_any_time_is_the_rest_of_a_whole_read(tmp_path, suffix, options):
    ffmpeg(LONGER, options, file := tmp_path / f"a.{suffix}")
    assert_seeks_exactly(file)


def test_seeking_is_exact_in_cut_joined_and_mistimed_files(tmp_path):
    ffmpeg(LONGER, "-c:v libx264 -x264-params open-gop=1:b-adapt=0", avi := tmp_path / "a.avi")
    ffmpeg(LONGER, "-c:v libx264 -bf 0", plain := tmp_path / "a.ts")
    ffmpeg("-fflags +genpts -i", avi, "-c copy", tmp_path / "coding-order.mkv")
    ffmpeg("-i", plain, r"-c copy -bsf:v setts=ts=TS-3600*gt(N\,5)", tmp_path / "repeated.mkv")
    ffmpeg("-ss 0.7 -i", plain, "-c copy", tmp_path / "cut.mp4")
    (tmp_path / "joined.ts").write_bytes(plain.read_bytes() * 2)
    (tmp_path / "late.ts").write_bytes(plain.read_bytes()[188 * 20 :])
    ffmpeg(LONGER, "-c:v mpeg4", all_keys := tmp_path / "false-index.mp4")
    all_keys.write_bytes(all_keys.read_bytes().replace(b"stss", b"free"))
    for file in tmp_path.iterdir():
        assert_seeks_exactly(file, (1.5, 2.48, 6))


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts", "flv", "wmv", "mpg"])
def test_seeking_decodes_little(tmp_path, suffix, monkeypatch):
    ffmpeg("-f lavfi -i testsrc2=s=96x64:r=25:d=20 -g 10", file := tmp_path / f"a.{suffix}")
    made = []
    monkeypatch.setattr("limen.io._video.Frame", lambda *a: made.append(a) or Frame(*a))
    assert next(read_frames(file, start_s=15)).time == 15
    assert video_length(file) == pytest.approx(20)
    assert len(made) < 100


@pytest.mark.parametrize(
    "matrix",
    [(x, 0, 0, y) for x in (1, -1) for y in (1, -1)]
    + [(0, x, y, 0) for x in (1, -1) for y in (1, -1)]
    + [(0.866, 0.5, -0.5, 0.866)],
)
def test_the_whole_display_matrix_is_applied(tmp_path, matrix):
    ffmpeg(PATTERN, "-frames 2", file := tmp_path / "a.mp4")
    content = bytearray(file.read_bytes())
    a, b, c, d = (round(65536 * value) for value in matrix)
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, a, b, 0, c, d)
    file.write_bytes(content)
    assert_as_ffmpeg(file)


def test_times_in_coding_order_are_put_right(tmp_path):
    ffmpeg(PATTERN, "-c:v libx264 -bf 3", tmp_path / "a.avi")
    ffmpeg("-fflags +genpts -i", tmp_path / "a.avi", "-c copy", tmp_path / "a.mkv")
    times = [frame.time for frame in read_frames(tmp_path / "a.mkv")]
    np.testing.assert_allclose(times, np.arange(25) / 25, atol=1e-3)


def test_joined_recordings_run_on_at_the_first_size(tmp_path):
    ffmpeg(PATTERN, "-c:v libx264", tmp_path / "a.ts")
    ffmpeg(PATTERN, "-c:v libx264 -s 48x32", tmp_path / "b.ts")
    (tmp_path / "c.ts").write_bytes(b"".join((tmp_path / f"{n}.ts").read_bytes() for n in "ab"))
    frames = list(read_frames(tmp_path / "c.ts"))
    np.testing.assert_allclose([frame.time for frame in frames], np.arange(50) / 25, atol=1e-3)
    assert {frame.pixels().shape for frame in frames} == {(64, 96)}


def test_pixels_are_made_square(tmp_path):
    ffmpeg(PATTERN, "-vf setsar=3/2", tmp_path / "a.mp4")
    assert_as_ffmpeg(tmp_path / "a.mp4", "scale=144:64")


def test_a_title_in_latin_1_is_no_obstacle(tmp_path):
    ffmpeg(PATTERN, "-metadata", b"title=caf\xe9", tmp_path / "a.avi")
    assert len(list(read_frames(tmp_path / "a.avi"))) == 25


def test_interlaced_video_is_deinterlaced(tmp_path):
    fields = "-f lavfi -i testsrc2=s=96x64:r=50:d=1 -vf interlace=lowpass=0 -flags +ildct+ilme"
    ffmpeg(fields, "-c:v libx264", file := tmp_path / "a.mts")
    assert_as_ffmpeg(file, "yadif")
    assert np.abs(shown_by_ffmpeg(file).astype(int) - shown_by_ffmpeg(file, "yadif")).mean() > 2


@pytest.mark.parametrize(
    ("transfer", "primaries"),
    [("arib-std-b67", "bt2020"), ("smpte2084", "bt2020"), ("iec61966-2-1", "smpte432")],
)
def test_hdr_and_wide_gamuts_come_back_to_srgb(tmp_path, transfer, primaries):
    convert = "zscale=tin=iec61966-2-1:pin=bt709:min=gbr:rin=full:m=bt2020nc:r=tv:npl=203"
    ffmpeg(
        "-f lavfi -i color=c=0xDC1E1E:s=32x32:d=0.08,format=gbrp",
        f"-vf {convert}:t={transfer}:p={primaries},format=yuv420p10le -c:v libx264",
        f"-color_trc {transfer} -color_primaries {primaries} -colorspace bt2020nc",
        file := tmp_path / "a.mp4",
    )
    assert np.abs(shown_by_ffmpeg(file)[0, 16, 16].astype(int) - RED).max() > 15
    frame = next(read_frames(file))
    np.testing.assert_allclose(frame.pixels(colour=True)[16, 16], RED, atol=12)
    assert frame.pixels()[16, 16] == pytest.approx(np.dot(RED, [0.299, 0.587, 0.114]), abs=8)


@pytest.mark.parametrize("suffix", ["wmv", "mp4", "mkv", "avi", "mpg", "ts", "flv"])
def test_a_whole_file_is_accepted_and_half_of_it_is_reported(tmp_path, suffix):
    long_sound = "-f lavfi -i testsrc2=s=320x240:r=25:d=2 -f lavfi -i sine=d=3"
    ffmpeg(long_sound, "-movflags +faststart" * (suffix == "mp4"), file := tmp_path / f"a.{suffix}")
    assert len(list(read_frames(file))) == 50
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2 + 1])
    with pytest.raises(InputError, match=f"a.{suffix}: a truncated"):
        list(read_frames(file))


@pytest.mark.parametrize("suffix", ["mp4", "avi", "mkv", "ts"])
def test_any_damage_gives_frames_or_a_message(tmp_path, suffix):
    ffmpeg(PATTERN, "-c:v libx264", tmp_path / f"a.{suffix}")
    rng, refused = np.random.default_rng(0), 0
    for _ in range(25):
        content = np.fromfile(tmp_path / f"a.{suffix}", np.uint8)
        content[rng.integers(len(content), size=60)] = rng.integers(256, size=60)
        content.tofile(file := tmp_path / f"b.{suffix}")
        try:
            with write_clip(tmp_path / "copy.mp4") as clip:
                for frame in read_frames(file):
                    clip.add(frame.pixels()[:16, :16], frame.time, frame.duration)
        except InputError:
            refused += 1
    assert refused


def test_a_written_clip_states_its_colours_and_nothing_else(tmp_path):
    with write_clip(file := tmp_path / "a.mp4") as clip:
        clip.add(np.full((720, 1280, 3), RED, np.uint8), 0, 0.5)
    (stream,) = json.loads(ffmpeg("-show_streams -of json", file, program="ffprobe"))["streams"]
    assert (stream["color_space"], stream["duration"]) == ("bt709", "0.500000")
    np.testing.assert_allclose(shown_by_ffmpeg(file)[0, 9, 9], RED, atol=3)
    assert b"x264 - core" not in file.read_bytes()


def study_clips(run_cli, tmp_path):
    made = run_cli("study", "new", "label", tmp_path / "clips", "--out", tmp_path / "study")
    assert made.exit_code == 0, made.output
    return sorted((tmp_path / "study" / "stimuli").iterdir())


def test_a_studys_clip_holds_only_what_the_original_shows(tmp_path, run_cli):
    (tmp_path / "clips").mkdir()
    secret = "-bsf:v h264_metadata=sei_user_data=086f3693-b7b3-4f2c-9653-21492feee5b8+secret"
    ffmpeg("-f lavfi -i testsrc2=s=96x64:r=25:d=6", secret, tmp_path / "long.mp4")
    ffmpeg("-ss 2.5 -i", tmp_path / "long.mp4", "-t 2 -c copy", cut := tmp_path / "clips" / "a.mp4")
    assert b"secret" in cut.read_bytes()
    shown = len(assert_as_ffmpeg(cut))
    (copy,) = study_clips(run_cli, tmp_path)
    assert b"secret" not in copy.read_bytes()
    with av.open(str(copy), options={"ignore_editlist": "1"}) as clip:
        assert len(list(clip.decode(video=0))) == shown < 60


def test_one_stream_in_two_containers_looks_the_same_in_a_study(tmp_path, run_cli, browser):
    (clips := tmp_path / "clips").mkdir()
    tags = "-vf scale=out_color_matrix=bt709,format=yuv420p -colorspace bt709"
    ffmpeg("-f lavfi -i color=c=0xDC1E1E:s=1280x720:d=0.08,format=rgb24", tags, clips / "a.mp4")
    ffmpeg("-i", clips / "a.mp4", "-c copy", clips / "b.mov")
    page = browser.new_page()
    copies = study_clips(run_cli, tmp_path)
    assert len(copies) == 2
    for copy in copies:
        colour = page.evaluate(
            """async bytes => {
                const video = document.createElement("video");
                video.src = URL.createObjectURL(new Blob([new Uint8Array(bytes)]));
                await new Promise(shown => video.requestVideoFrameCallback(shown));
                const canvas = new OffscreenCanvas(8, 8).getContext("2d");
                canvas.drawImage(video, 0, 0);
                return [...canvas.getImageData(4, 4, 1, 1).data.slice(0, 3)];
            }""",
            list(copy.read_bytes()),
        )
        np.testing.assert_allclose(colour, RED, atol=4)
